// Package schedule runs periodically. It queues overdue effects, which are long timers and any effects that were not
// queued earlier. It also starts each retention sweep, and the job that updates search texts after an upgrade.
package schedule

import (
	"context"
	"errors"
	"time"

	"github.com/aws/aws-lambda-go/events"

	"github.com/errand-relay/errand/shared/relay"
	"github.com/errand-relay/errand/shared/store/outbox"
)

// New returns the handler.
func New(r *relay.Relay) func(context.Context, events.EventBridgeEvent) error {
	return func(ctx context.Context, _ events.EventBridgeEvent) error {
		resendErr := r.Outbox.Resend(ctx, time.Now().Add(-outbox.OverdueAfter))
		retentionErr := r.Accounts.EmitRetentionIfDue(ctx) // This runs even if resending failed.
		return errors.Join(resendErr, retentionErr, r.Ledger.UpdateSearchTextsIfDue(ctx))
	}
}
