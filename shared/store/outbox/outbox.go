// Package outbox makes the work that must follow a commit as durable as the commit itself.
//
// Such work is called an effect. It is a row that is written in the same commit as the change that causes it, and
// deleted once it has been handled. Its key reaches a queue by three paths: the function that committed it sends it at
// once, the table's stream sends it again a few seconds later, and a schedule sends any effect that both missed.
// Handlers must therefore be idempotent.
//
// outbox.go emits effects, resend.go is the second and third paths, deliver.go runs handlers and retries them, and
// deadletter.go lets the operator deal with effects that kept failing.
package outbox

import (
	"cmp"
	"context"
	"crypto/rand"
	"fmt"
	"log/slog"
	"strconv"
	"strings"
	"time"

	"github.com/errand-relay/errand/shared/cloud"
	"github.com/errand-relay/errand/shared/store"
)

// shards is how many partitions hold effects, so that one partition's throughput does not limit a workspace.
const shards = 8

// streamOnlySuffix ends the key of an effect from EmitViaStream. It tells the stream to forward it without delay.
const streamOnlySuffix = "-left"

// Kind is a type of effect, whose payload is a T. Its Name is stored, so it must not change.
type Kind[T any] struct {
	Name  string
	Queue cloud.QueueName
	// Claimed lets only one handler at a time run the effect, and tells the next handler if the previous one died while
	// running it. Set it for sends to a provider. Set it too for a slow job that emits its own next page: the stream
	// queues an unfinished effect again, both copies would emit that page, and the work would double with each one.
	Claimed bool
}

// Effect is a kind together with its payload, ready to emit.
type Effect struct {
	kind    string
	queue   cloud.QueueName
	payload any
}

// With returns an effect of this kind.
func (k Kind[T]) With(payload T) Effect { return Effect{k.Name, k.Queue, payload} }

func (e Effect) record() *record {
	payload, err := store.Encode(e.payload)
	if err != nil {
		panic(err) // a payload is plain data
	}
	return &record{Kind: e.kind, Payload: payload}
}

// record is an effect's row.
type record struct {
	Kind         string    `json:"kind"`
	Payload      []byte    `json:"payload"`
	Failures     int       `json:"failures,omitempty"`
	ClaimedUntil time.Time `json:"claimed_until,omitzero"`
}

// Outbox emits effects and delivers them.
type Outbox struct {
	store *store.Store
	table cloud.Table
	queue cloud.Queue
}

// New returns an outbox.
func New(s *store.Store, table cloud.Table, queue cloud.Queue) *Outbox {
	return &Outbox{store: s, table: table, queue: queue}
}

// Emit adds an effect to the commit, and queues it as soon as the commit succeeds.
func (o *Outbox) Emit(tx *store.Tx, e Effect) { o.EmitAt(tx, tx.Now, e) }

// EmitAt is Emit for an effect that is due later. If that is further off than a queue can delay a message, the schedule
// queues the effect, and so it runs some minutes late.
func (o *Outbox) EmitAt(tx *store.Tx, due time.Time, e Effect) {
	o.put(tx, due, e.queue, e.record())
}

// EmitBackup adds an effect that only the stream queues, a few seconds later. Use it to repeat something that the
// function does itself after the commit, in case the function dies first.
func (o *Outbox) EmitBackup(tx *store.Tx, e Effect) {
	newRow(tx.Now, e.queue, "").Put(tx, e.record())
}

// EmitViaStream is EmitAt without the wait for the queue, for an effect that must not delay the caller. The stream
// queues it a fraction of a second later.
func (o *Outbox) EmitViaStream(tx *store.Tx, due time.Time, e Effect) { e.EmitViaStream(tx, due) }

// EmitViaStream is [Outbox.EmitViaStream] for code that has only a transaction. It sends nothing, so it needs no queue.
func (e Effect) EmitViaStream(tx *store.Tx, due time.Time) {
	newRow(due, e.queue, streamOnlySuffix).Put(tx, e.record())
}

// put writes an effect's row, and queues its key after the commit.
func (o *Outbox) put(tx *store.Tx, due time.Time, queue cloud.QueueName, r *record) {
	row := newRow(due, queue, "")
	row.Put(tx, r)
	tx.AfterCommit(func(ctx context.Context) {
		if err := o.send(ctx, row.Key, 0); err != nil {
			slog.WarnContext(ctx, "an effect is left to the stream", "kind", r.Kind, "error", err)
		}
	})
}

// newRow returns the key for a new effect. Keys sort by due time. They also name the queue, so that forwarding an
// effect needs no read.
func newRow(due time.Time, queue cloud.QueueName, suffix string) store.Ref[record] {
	id := rand.Text()
	sort := fmt.Sprintf("%015d#%s#%s", due.UnixMilli(), queue, id+suffix)
	return store.At[record](shardPartition(int(id[0])%shards), sort)
}

func shardPartition(n int) string { return cloud.EffectPrefix + strconv.Itoa(n) }

// mergedQueues maps the queues that stored effects may name, and that no longer exist, to those that replaced them.
var mergedQueues = map[string]cloud.QueueName{
	"urgent": cloud.JobsQueue,
	"slack":  cloud.ProvidersQueue, "sms": cloud.ProvidersQueue, "email": cloud.ProvidersQueue,
	"devin": cloud.ProvidersQueue, "mentions": cloud.ProvidersQueue,
}

// parseKey extracts the due time and the queue from an effect's key.
func parseKey(key cloud.Key) (due time.Time, queue cloud.QueueName, err error) {
	parts := strings.Split(key.Sort, "#")
	ms, err := strconv.ParseInt(parts[0], 10, 64)
	if err != nil || len(parts) != 3 || !strings.HasPrefix(key.Partition, cloud.EffectPrefix) {
		return due, "", fmt.Errorf("%v is not the key of an effect", key)
	}
	return time.UnixMilli(ms), cmp.Or(mergedQueues[parts[1]], cloud.QueueName(parts[1])), nil
}

// send queues an effect's key, to arrive at its due time plus extraDelay. It does nothing if that is too far off for
// the queue, since the schedule will send it later.
func (o *Outbox) send(ctx context.Context, key cloud.Key, extraDelay time.Duration) error {
	due, queue, err := parseKey(key)
	if err != nil {
		return err
	}
	delay := max(time.Until(due), 0) + extraDelay
	if delay > cloud.MaxDelay {
		return nil
	}
	return o.queue.Send(ctx, queue, key.Partition+" "+key.Sort, delay)
}
