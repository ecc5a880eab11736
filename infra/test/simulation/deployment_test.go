package simulation

import (
	"context"
	"errors"
	"net/http"
	"slices"
	"time"

	"github.com/aws/aws-lambda-go/events"

	"github.com/errand-relay/errand/functions/providers"
	"github.com/errand-relay/errand/functions/schedule"
	"github.com/errand-relay/errand/functions/stream"
	"github.com/errand-relay/errand/infra"
	"github.com/errand-relay/errand/infra/test/simulation/invariant"
	"github.com/errand-relay/errand/shared/account"
	"github.com/errand-relay/errand/shared/api"
	"github.com/errand-relay/errand/shared/cloud"
	"github.com/errand-relay/errand/shared/provider/email/fakeses"
	"github.com/errand-relay/errand/shared/relay"
	"github.com/errand-relay/errand/shared/settings"
	"github.com/errand-relay/errand/shared/store"
	"github.com/errand-relay/errand/shared/store/outbox"
)

const (
	functionTimeout = 25 * time.Second
	schedulePeriod  = 5 * time.Minute
	maxSkew         = 10 * time.Second
)

var (
	errDead = errors.New("the function died")
	errPort = errors.New("the port failed")
)

// deployment is one deployment of the relay. A restore makes a second, and from then on the first one's functions die.
type deployment struct {
	*world
	number  int
	table   *table
	blobs   *blobs
	sockets map[cloud.SocketID]*listener
	warm    *relay.Relay
}

func (w *world) newDeployment(number int) *deployment {
	s := &deployment{world: w, number: number, sockets: map[cloud.SocketID]*listener{}}
	s.table = &table{
		deployment: s, rows: map[string]map[string]cloud.Row{}, lagging: map[cloud.Key]cloud.Row{},
		replica: map[cloud.Key]overwritten{},
	}
	s.blobs = &blobs{s, map[string][]byte{}}
	s.warm = s.coldStart()
	return s
}

func (s *deployment) coldStart() *relay.Relay {
	ports := cloud.Ports{
		Table: s.table, Blob: s.blobs, Inbox: s.blobs, Queue: queue{s}, Keys: keys{}, Push: push{s}, Mail: mailPort{s},
	}
	r := relay.New(ports, settings.Site{URL: "https://" + relayHost, SocketURL: "wss://" + socketHost})
	r.Fetch = new(fakeses.SNS).Config().Fetch
	r.SendPush = sendPush
	return r
}

// handlersOf returns the effect handlers of every queue.
func (w *world) handlersOf(r *relay.Relay) []outbox.Handler {
	if w.handlers[r] == nil {
		w.handlers[r] = slices.Concat(r.JobHandlers(), providers.Handlers(r))
	}
	return w.handlers[r]
}

func (s *deployment) serving() bool { return s.deployment == s }

// direct runs a transaction at once and with no fault, for the simulation's own use.
func (s *deployment) direct(f func(*store.Tx)) {
	panicOn(s.warm.Store.Do(context.Background(), func(tx *store.Tx) error {
		f(tx)
		return nil
	}))
}

// invocation is one call of a Lambda function, or one of the operator's commands.
type invocation struct {
	deployment      *deployment
	began, deadline time.Time

	dead, keyless bool
	spared        bool // its calls to ports take time, but meet no fault
}

type invocationKey struct{}

func invocationOf(ctx context.Context) *invocation {
	in, _ := ctx.Value(invocationKey{}).(*invocation)
	return in
}

// injectsInto is injects for a call to a port. The simulation's own calls never meet a fault.
func (s *deployment) injectsInto(ctx context.Context, f fault, chance float64) bool {
	in := invocationOf(ctx)
	return in != nil && !in.spared && s.injects(f, chance)
}

// enterPort delays a call to a port, and returns the error with which it fails, if any. The code of a dead function
// runs on, but all its calls fail here, so it has no effect.
func (s *deployment) enterPort(ctx context.Context, call string) error {
	in := invocationOf(ctx)
	if in == nil {
		return nil
	}
	s.networkDelay(call)
	if s.injectsInto(ctx, stalls, 0.02) {
		s.sleep(s.upTo(pick(s.world, time.Second, time.Second, functionTimeout)))
	}
	in.dead = in.dead || s.number < s.deployment.number || time.Now().After(in.deadline) ||
		s.injectsInto(ctx, diesBefore, 0.01)
	switch {
	case in.dead:
		return errDead
	case s.injectsInto(ctx, portFails, 0.01):
		return errPort
	}
	return ctx.Err()
}

// invoke runs function as one Lambda invocation. It returns errDead if the invocation died on the way.
func (s *deployment) invoke(timeout time.Duration, function func(context.Context, *relay.Relay) error) error {
	in := &invocation{deployment: s, began: time.Now(), deadline: time.Now().Add(timeout)}
	r := s.warm
	in.keyless = s.injects(keysFail, 0.01)
	if in.keyless {
		r = s.coldStart()
	}
	ctx, cancel := context.WithDeadline(context.WithValue(context.Background(), invocationKey{}, in), in.deadline)
	defer cancel()
	err := function(ctx, r)
	s.fence()
	if in.dead || !s.serving() {
		return errDead
	}
	return err
}

// consume delivers a message to its queue's function, and redelivers it after a failure as SQS would.
func (s *deployment) consume(name cloud.QueueName, body string, receives int) {
	consumer := infra.Functions[slices.IndexFunc(infra.Functions, func(f infra.Function) bool { return f.Queue == name })]
	err := s.invoke(consumer.Timeout, func(ctx context.Context, r *relay.Relay) error {
		return r.Outbox.Deliver(ctx, body, s.handlersOf(r))
	})
	q := infra.Queues[slices.IndexFunc(infra.Queues, func(q infra.Queue) bool { return string(q.Name) == string(name) })]
	if err != nil && receives < q.MaxReceives && s.serving() {
		s.after(q.Visibility+s.upTo(time.Second), func() { s.consume(name, body, receives+1) })
	}
}

// stream passes a new effect's row to the stream's function, unless the stream misses it.
func (s *deployment) stream(key cloud.Key) {
	if s.injects(lostRecord, 0.1) {
		return
	}
	s.soon(time.Second, func() {
		change := events.DynamoDBStreamRecord{Keys: map[string]events.DynamoDBAttributeValue{
			infra.PartitionAttribute: events.NewStringAttribute(key.Partition),
			infra.SortAttribute:      events.NewStringAttribute(key.Sort),
		}}
		err := s.invoke(functionTimeout, func(ctx context.Context, r *relay.Relay) error {
			return stream.New(r)(ctx, events.DynamoDBEvent{Records: []events.DynamoDBEventRecord{{Change: change}}})
		})
		if err != nil && s.serving() {
			s.stream(key)
		}
	})
}

func (w *world) schedule() {
	w.after(schedulePeriod, w.schedule)
	// The next round makes up for a failure.
	_ = w.deployment.invoke(functionTimeout, func(ctx context.Context, r *relay.Relay) error {
		return schedule.New(r)(ctx, events.EventBridgeEvent{})
	})
}

// skewedProof is a credential that is verified by a function whose clock is wrong.
type skewedProof struct {
	account.Proof
	by time.Duration
}

func (s skewedProof) Verify(tx *store.Tx) (account.Caller, error) {
	tx.Now = tx.Now.Add(s.by)
	return s.Proof.Verify(tx)
}

// call makes a client's call to the API, and retries until the relay answers or refuses it. Faults may duplicate the
// call or lose its answer.
func call[T any](
	w *world, proof account.Proof, op func(context.Context, *relay.Relay, account.Proof) (T, error),
) (T, error) {
	w.calls++
	key := w.calls
	once := func() (answer T, err error) {
		token, _ := proof.(account.Token)
		presented := proof
		ended := proof != nil && w.revokedTokens[token]
		if w.injects(skewed, 0.1) {
			presented = skewedProof{proof, w.upTo(2*maxSkew) - maxSkew}
		}
		err = w.deployment.invoke(functionTimeout, func(ctx context.Context, r *relay.Relay) (err error) {
			answer, err = op(account.WithIdempotencyKey(ctx, key), r, presented)
			return err
		})
		if ended && err == nil {
			w.violation(invariant.Revocable, "one got %+v", answer)
		}
		return answer, err
	}
	for {
		if w.injects(repeatedCall, 0.05) {
			w.soon(pick(w, roundTrip, functionTimeout), func() { _, _ = once() })
		}
		answer, err := once()
		refusal, _ := errors.AsType[*api.Problem](err)
		answered := err == nil || refusal != nil && refusal.Status < http.StatusInternalServerError
		if answered && !w.injects(lostAnswer, 0.05) || w.over {
			return answer, err
		}
		w.sleep(w.upTo(3 * time.Second))
	}
}
