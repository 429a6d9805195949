package agent

import (
	"context"
	"fmt"
	"log/slog"
	"time"

	"k8s.io/apimachinery/pkg/types"

	"github.com/crishim/crishim/internal/agent/marks"
)

// RemoveEverywhere sets the state to absent, and waits until no Node has a mark.
// Helm runs it before it deletes the agents and their rights.
func RemoveEverywhere(ctx context.Context, api API, log *slog.Logger) error {
	// A new revision, so that each helm uninstall tries a failed node again.
	data := fields{"state": "absent", "revision": "uninstall-" + time.Now().UTC().Format(time.RFC3339Nano)}
	if err := api.patch(ctx, types.MergePatchType, api.configMaps()+"/"+settingsName, fields{"data": data}, nil); err != nil {
		return err
	}
	for sleep(ctx, 5*time.Second) {
		var left struct{ Items []struct{ Metadata metadata } }
		request := api.rest.Get().AbsPath(nodesPath).Param("labelSelector", marks.StateLabel).Param("limit", "1").
			SetHeader("Accept", "application/json;as=PartialObjectMetadataList;g=meta.k8s.io;v=v1")
		if err := send(ctx, request, nil, &left); err != nil {
			log.Warn("cannot list the nodes", "error", err)
			continue
		}
		if len(left.Items) == 0 {
			return nil
		}
		first := left.Items[0].Metadata
		log.Info("waiting", "node", first.Name, "state", first.Labels[marks.StateLabel], "message", first.Annotations[marks.MessageAnnotation])
	}
	return fmt.Errorf("some nodes still have crishim: %w", ctx.Err())
}
