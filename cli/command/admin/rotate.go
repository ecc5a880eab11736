package admin

import (
	"context"
	"fmt"
	"time"

	"github.com/spf13/cobra"

	"github.com/errand-relay/errand/cli/command/console"
	"github.com/errand-relay/errand/infra"
	"github.com/errand-relay/errand/shared/account/audit"
	"github.com/errand-relay/errand/shared/store"
	"github.com/errand-relay/errand/shared/text"
)

func rotateCommand(t *target) *cobra.Command {
	return &cobra.Command{
		Use: "rotate-keys", Short: "Re-encrypt every record with a new key, and destroy the old one",
		Long: "The relay stays in use. If this is interrupted, nothing is lost, and running it again finishes the job.",
		Args: console.Args(),
		RunE: t.run(func(ctx context.Context, r *Relay, _ []string) error {
			done, err := r.Store.RotateKeys(ctx, t.waitForFunctions(r))
			if err == nil {
				err = r.recordAudit(ctx, audit.KeysRotated, fmt.Sprint(done.Key))
			}
			if err != nil {
				return err
			}
			return t.c.Print(done, fmt.Sprintf("Re-encrypted %s with key %d. The earlier keys are destroyed.",
				text.Count(done.Resealed, "record"), done.Key))
		}),
	}
}

// longestCall returns the longest time-out of any function that writes to the table.
func longestCall() (longest time.Duration) {
	for _, fn := range infra.Functions {
		if fn.HasGrant(infra.TableWrite) {
			longest = max(longest, fn.Timeout)
		}
	}
	return longest
}

// waitForFunctions returns a function that waits until no Lambda can still be using the previous keys.
func (t *target) waitForFunctions(r *Relay) func(context.Context) error {
	return func(ctx context.Context) error {
		if r.running != nil {
			return r.running.Drain(ctx)
		}
		if r.AWS == nil {
			return nil // No function runs while a local relay is stopped.
		}
		wait := store.SettingsCacheTTL + longestCall()
		t.c.Notef("Waiting %s for every function to notice...", wait)
		select {
		case <-time.After(wait):
			return nil
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}
