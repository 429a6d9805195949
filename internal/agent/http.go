package agent

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"time"

	"github.com/crishim/crishim/internal/agent/host"
	"github.com/crishim/crishim/internal/agent/marks"
)

// served is what the HTTP handlers may read.
type served struct {
	state          marks.State
	metricsAddress string
}

func (a *Agent) serve(s *settings) {
	a.served.Store(&served{a.state, host.ReadStartup(s.config).MetricsAddress})
}

// Handler serves /readyz and /metrics.
func (a *Agent) Handler() http.Handler {
	mux := http.NewServeMux()
	mux.HandleFunc("GET /readyz", func(w http.ResponseWriter, _ *http.Request) {
		// No state means that the node is to have no shim, and has none.
		if now := a.served.Load(); now == nil || now.state != marks.Installed && now.state != "" {
			http.Error(w, "the node is not as the values ask: see kubectl crishim nodes", http.StatusServiceUnavailable)
		}
	})
	mux.HandleFunc("GET /metrics", func(w http.ResponseWriter, request *http.Request) {
		now := a.served.Load()
		if now == nil || now.state == "" {
			return
		}
		var shim []byte
		if now.metricsAddress != "" {
			var err error
			// A node that still waits for its shim is not down.
			if shim, err = scrape(request.Context(), now.metricsAddress); err != nil && now.state == marks.Installed {
				http.Error(w, err.Error(), http.StatusBadGateway)
				return
			}
		}
		w.Header().Set("Content-Type", "text/plain; version=0.0.4; charset=utf-8")
		fmt.Fprintf(w, "%s# HELP crishim_agent_state The node's state in the rollout.\n# TYPE crishim_agent_state gauge\ncrishim_agent_state{state=%q} 1\n", shim, now.state)
	})
	return mux
}

func scrape(ctx context.Context, address string) ([]byte, error) {
	ctx, cancel := context.WithTimeout(ctx, 10*time.Second)
	defer cancel()
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, "http://"+address+"/metrics", nil)
	if err != nil {
		return nil, err
	}
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return nil, err
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK {
		return nil, fmt.Errorf("the shim answers %s", response.Status)
	}
	return io.ReadAll(response.Body)
}
