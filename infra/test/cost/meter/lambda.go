package meter

import (
	"context"
	"slices"
	"time"

	"github.com/aws/aws-lambda-go/events"

	"github.com/errand-relay/errand/infra"
	"github.com/errand-relay/errand/infra/test/cost"
	"github.com/errand-relay/errand/shared/cloud"
	"github.com/errand-relay/errand/shared/store"
)

// A local run cannot measure these figures, so they are assumptions that err on the costly side.
const (
	// ownWork is the processor time of one invocation. providerCall is how long a sender waits for a provider such as
	// Slack.
	ownWork      = 10 * time.Millisecond
	providerCall = 200 * time.Millisecond
	// coldStart is the billed time to start a process, including its handshakes and the unwrapping of its keys.
	coldStart = 300 * time.Millisecond
	// Lambda ends an instance that has been idle for keptIdle, or has reached the age keptAlive.
	keptIdle  = 5 * time.Minute
	keptAlive = 2 * time.Hour

	// lambdaLogBytes is the size of the three lines that Lambda logs for an invocation, and accessLogBytes that of API
	// Gateway's one line.
	lambdaLogBytes = 280 + 3*logEventBytes
	accessLogBytes = 200 + logEventBytes
	// handshakeBytes is the size of an HTTP call's certificates and headers, assuming that every call opens a connection.
	handshakeBytes = 5 << 10
)

// instance is one process of a function.
type instance struct {
	started, used time.Time
	busy          bool
}

func (m *Meter) invoked(_ context.Context, fn infra.Function, event any) (ended func(response any)) {
	began := time.Now()
	in, cold := m.acquireInstance(fn.Name)
	extra := ownWork
	if fn.Queue != "" && fn.Queue != cloud.JobsQueue {
		extra += providerCall
	}
	if cold {
		extra += coldStart
	}
	if cold && fn.HasGrant(infra.KeysUnwrap) {
		m.add(cost.KeyCalls, 1)
		m.countRead(store.WorkspacePartition, 2*readUnitBytes, cloud.Strong) // the keys and the settings
	}
	m.countEvent(event)
	return func(response any) {
		if r, ok := response.(events.APIGatewayV2HTTPResponse); ok {
			m.add(cost.TransferOut, gigabytes(len(r.Body)+handshakeBytes))
		}
		m.releaseInstance(fn, in, time.Since(began)+extra)
	}
}

// countEvent counts what it costs to bring an event to its function.
func (m *Meter) countEvent(event any) {
	switch e := event.(type) {
	case events.APIGatewayV2HTTPRequest:
		m.add(cost.HTTPCalls, 1)
		m.add(cost.LogsWritten, gigabytes(accessLogBytes))
	case events.SQSEvent:
		m.add(cost.QueueCalls, 2) // One call receives the batch, and one deletes it.
	case events.APIGatewayWebsocketProxyRequest:
		m.mu.Lock()
		defer m.mu.Unlock()
		switch e.RequestContext.EventType {
		case "CONNECT":
			m.countSockets(1)
			m.reading.Used[cost.SocketMinutes]++ // The socket's last minute is rounded up.
		case "DISCONNECT":
			m.countSockets(-1)
		default:
			m.reading.Used[cost.Messages]++
		}
	}
}

// work returns a function's entry in the reading. The caller must hold the lock.
func (m *Meter) work(function string) *Work {
	if m.reading.Functions[function] == nil {
		m.reading.Functions[function] = &Work{}
	}
	return m.reading.Functions[function]
}

// acquireInstance marks an idle instance of the function as busy, or starts a new one and reports a cold start.
func (m *Meter) acquireInstance(function string) (in *instance, cold bool) {
	m.mu.Lock()
	defer m.mu.Unlock()
	alive := slices.DeleteFunc(m.instances[function], func(in *instance) bool {
		return !in.busy && (time.Since(in.used) > keptIdle || time.Since(in.started) > keptAlive)
	})
	free := slices.IndexFunc(alive, func(in *instance) bool { return !in.busy })
	cold = free < 0
	if cold {
		free = len(alive)
		alive = append(alive, &instance{started: time.Now()})
		m.work(function).ColdStarts++
	}
	m.instances[function], alive[free].busy = alive, true
	return alive[free], cold
}

func (m *Meter) releaseInstance(fn infra.Function, in *instance, took time.Duration) {
	m.mu.Lock()
	defer m.mu.Unlock()
	in.busy = false
	in.used = time.Now()
	work := m.work(fn.Name)
	work.Invocations++
	work.Busy += took
	m.reading.Used[cost.Invocations]++
	m.reading.Used[cost.Compute] += took.Seconds() * gigabytes(fn.MemoryMB<<20)
	m.reading.Used[cost.LogsWritten] += gigabytes(lambdaLogBytes)
}
