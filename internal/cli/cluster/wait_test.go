package cluster

import (
	"encoding/json"
	"fmt"
	"math"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"github.com/spf13/pflag"

	"github.com/crishim/crishim/internal/cli/explain"
)

func TestWhenAWaitGivesUp(t *testing.T) {
	outlooks := map[rune]explain.Outlook{'L': explain.Lasts, 'D': explain.Doubtful, 'M': explain.MayPass}
	// A letter is a second with such a fault, a dot one with none, and + a step forward.
	for seconds, want := range map[string]string{
		"LL.......":                       "",
		"LLL":                             "will not pass",
		"DDDDD":                           "",
		"DD..DD":                          "--grace",
		"DDDD+DDDD":                       "",
		"DDDD....................DDDD":    "",
		"MMMMMMMMMM":                      "",
		"MMMMMMDDDMM":                     "--stuck-after",
		"MMMMMMMM+MMMMMMMM":               "",
		"...............................": "",
	} {
		waiter := Waiter{Grace: 5 * time.Second, StuckAfter: 10 * time.Second, Progress: func(Target, string) {}}
		target, steps, ended := &watch{best: math.MinInt}, 0, ""
		for i, second := range seconds {
			steps += strings.Count(string(second), "+")
			seen := sighting{progress: progress{steps: steps}}
			if outlook, fault := outlooks[second]; fault {
				seen.findings = []Finding{{Answer: explain.Answer{Outlook: outlook}}}
			}
			ended += waiter.judge(target, seen, time.Unix(int64(i), 0))
		}
		if !strings.Contains(ended, want) || (ended == "") != (want == "") {
			t.Errorf("%s: %q", seconds, ended)
		}
	}
}

func TestProgress(t *testing.T) {
	custom := Resource{APIVersion: "example.test/v1", Kind: "Thing"}
	for _, c := range []struct {
		resource           Resource
		spec, status, want string
	}{
		{deployments, ``, `"observedGeneration": 1, "replicas": 1, "updatedReplicas": 1, "availableReplicas": 1`, "waiting for its controller"},
		{deployments, ``, `"observedGeneration": 2, "replicas": 2, "updatedReplicas": 1, "availableReplicas": 1`, "1 of 1 updated, 1 old still there"},
		{deployments, `"replicas": 0`, `"observedGeneration": 2`, "done"},
		{deployments, ``, `"observedGeneration": 2, "conditions": [{"type": "Progressing", "reason": "ProgressDeadlineExceeded"}]`, "ProgressDeadlineExceeded"},
		{statefulSets, `"replicas": 3, "updateStrategy": {"rollingUpdate": {"partition": 2}}`, `"observedGeneration": 2, "replicas": 3, "updatedReplicas": 1, "availableReplicas": 3`, "done"},
		{daemonSets, ``, `"observedGeneration": 2, "desiredNumberScheduled": 2, "updatedNumberScheduled": 1, "numberAvailable": 2`, "2 of 2 ready, 1 still to update"},
		{jobs, ``, `"conditions": [{"type": "FailureTarget", "status": "True", "reason": "DeadlineExceeded"}]`, "WorkloadFailed"},
		{custom, ``, `"observedGeneration": "1", "phase": "Healthy"`, "waiting for its controller"},
		{custom, ``, `"observedGeneration": "5d4f", "phase": "Healthy"`, "done"},
		{custom, ``, `"phase": "Progressing", "conditions": [{"type": "Available", "status": "True"}]`, "progressing"},
		{custom, ``, `"conditions": [{"type": "Succeeded", "status": "False"}]`, "WorkloadFailed"},
	} {
		o := object{resource: c.resource}
		if err := json.Unmarshal(fmt.Appendf(nil, `{"metadata": {"generation": 2}, "spec": {%s}, "status": {%s}}`, c.spec, c.status), &o); err != nil {
			t.Fatal(err)
		}
		p := o.progress()
		got := p.text
		if p.done {
			got = "done"
		} else if p.failed != nil {
			got = string(p.failed.Reason)
		}
		if got != c.want {
			t.Errorf("%s %s %s: %s", c.resource.Kind, c.spec, c.status, got)
		}
	}
}

// fakeServer is for what the test node cannot do.
func fakeServer(t *testing.T, answer func(request *http.Request) (int, string)) *Client {
	t.Helper()
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, request *http.Request) {
		code, body := answer(request)
		w.Header().Set("Content-Type", "application/json")
		w.WriteHeader(code)
		fmt.Fprint(w, body)
	}))
	t.Cleanup(server.Close)
	t.Setenv("KUBECONFIG", t.TempDir()+"/none")
	set := pflag.NewFlagSet("", pflag.ContinueOnError)
	flags := AddFlags(set)
	if err := set.Parse([]string{"-s", server.URL, "-n", "a"}); err != nil {
		t.Fatal(err)
	}
	client, err := flags.Connect()
	if err != nil {
		t.Fatal(err)
	}
	return client
}

func TestAWaitOutlastsAFailingServer(t *testing.T) {
	calls := 0
	client := fakeServer(t, func(*http.Request) (int, string) {
		if calls++; calls == 2 {
			return http.StatusInternalServerError, ""
		}
		return http.StatusOK, `{"status": {"phase": "Succeeded"}}`
	})
	outcome, err := Waiter{Progress: func(Target, string) {}}.Wait(t.Context(), client, []Target{{Pods, "a", "p"}})
	if err != nil || !outcome.Ready || calls != 3 {
		t.Errorf("%+v, %v after %d calls", outcome, err, calls)
	}
}

func TestAPromisedSecretIsWaitedFor(t *testing.T) {
	pod := func(name string) string {
		return fmt.Sprintf(`{"metadata": {"namespace": "a", "name": %q}, "status": {"phase": "Pending"}, "spec": {"containers": [{"envFrom": [{"secretRef": {"name": %[1]q}}]}]}}`, name)
	}
	client := fakeServer(t, func(request *http.Request) (int, string) {
		body, known := map[string]string{
			"/api/v1/namespaces/a/pods":     `{"metadata": {"continue": "next"}, "items": [` + pod("other") + `]}`,
			"/api/v1/namespaces/a/podsnext": `{"items": [` + pod("tls") + `]}`,
			"/apis":                         `{"groups": [{"preferredVersion": {"groupVersion": "cert-manager.io/v1"}}]}`,
			"/apis/cert-manager.io/v1":      `{"resources": [{"name": "certificates", "kind": "Certificate", "namespaced": true}]}`,

			"/apis/cert-manager.io/v1/namespaces/a/certificates": `{"items": [{"metadata": {"name": "web"}, "spec": {"secretName": "tls"}}]}`,
		}[request.URL.Path+request.URL.Query().Get("continue")]
		if !known {
			return http.StatusNotFound, ""
		}
		return http.StatusOK, body
	})
	report, err := client.Why(t.Context(), Question{Query: Query{Namespace: "a"}})
	if err != nil || len(report.Findings) != 2 || report.Findings[0].Outlook != explain.Doubtful ||
		report.Findings[1].Outlook != explain.MayPass || !strings.Contains(report.Findings[1].Fix, "Certificate web") {
		t.Errorf("%+v, %v", report, err)
	}
}

func TestAFaultIsTheSameBetweenSlowLooks(t *testing.T) {
	waiter, target := Waiter{Progress: func(Target, string) {}}, &watch{best: math.MinInt}
	seen := sighting{findings: []Finding{{Answer: explain.Answer{Outlook: explain.Lasts}}}}
	waiter.judge(target, seen, time.Unix(0, 0))
	if ended := waiter.judge(target, seen, time.Unix(60, 0)); ended == "" {
		t.Error("the wait goes on")
	}
}
