package worker

import (
	"context"
	"fmt"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/errand-relay/errand/cli/client"
	"github.com/errand-relay/errand/cli/home"
	"github.com/errand-relay/errand/cli/live/wakeup"
	"github.com/errand-relay/errand/shared/api"
	"github.com/errand-relay/errand/shared/text/scrub"
)

// shutdownGrace is how long a stopping worker keeps trying to report its runs. What it cannot report stays in the
// journal.
const shutdownGrace = 5 * time.Second

// link serves one connection: it listens for the relay's wake-ups, claims work and owns the resulting runs.
type link struct {
	*worker
	connection home.Connection // Its Agents may be stale, so read them from the home at each use.
	relay      *client.Client
	journal    journal

	ctx        context.Context // Ends when the link closes.
	graceCtx   context.Context // Ends shutdownGrace after ctx.
	close      func()          // Stops the link and waits for its tasks.
	tasks      sync.WaitGroup
	refused    atomic.Bool      // Whether the relay has refused the credential.
	published  atomic.Bool      // Whether the relay has the agents' current profiles.
	catchingUp atomic.Bool      // Whether catchUp is running.
	toClaim    wakeup.Bell      // Ring it to look for work.
	changed    wakeup.Broadcast // Fires when the pause or the list of runs may have changed.
	reachable  wakeup.Broadcast // Fires when the relay has just answered.
	advised    string           // The last advice to update. Only the claiming goroutine uses it.
	toldPaused bool             // Whether the relay knows of the pause. Only the claiming goroutine uses it.

	mu          sync.Mutex
	runs        []*run
	webSessions map[api.LiveID]context.CancelCauseFunc // The function is nil once its session has ended.
}

// openLink resumes the runs in a connection's journal, and starts listening and claiming.
func (w *worker) openLink(connection home.Connection) (*link, error) {
	relay, err := client.New(connection, append([]client.Option{client.WithWallClock(w.wallClock)}, w.Client...)...)
	if err != nil {
		return nil, err
	}
	l := &link{
		worker: w, connection: connection, relay: relay, webSessions: map[api.LiveID]context.CancelCauseFunc{},
		toClaim: wakeup.NewBell(),
	}
	l.journal = journalOf(w.Home, connection.Name)
	var stop, giveUp context.CancelFunc
	l.ctx, stop = context.WithCancel(w.ctx)
	l.graceCtx, giveUp = context.WithCancel(context.WithoutCancel(w.ctx))
	l.close = sync.OnceFunc(func() {
		stop()
		timer := time.AfterFunc(shutdownGrace, giveUp)
		l.tasks.Wait()
		timer.Stop()
		giveUp()
		relay.Close()
	})

	entries, err := l.journal.load()
	if err != nil {
		l.warnf("%v", err)
	}
	entries = slices.DeleteFunc(entries, func(e journalEntry) bool {
		if !l.journal.isAnothersRun(e) {
			return false
		}
		l.warnf("this home is a copy of %s, whose worker keeps the run of %s", e.Home, e.Work.Request)
		_ = l.journal.remove(e) // If this fails, the entry is skipped again at the next start.
		return true
	})
	// Clean up before any run begins to write, because two entries may belong to one request.
	for _, e := range entries {
		home.RemoveTempFiles(l.history.Path(e.Work.Request, ""))
	}
	for _, e := range entries {
		l.beginRun(e, nil)
	}
	l.tasks.Go(l.listen)
	l.tasks.Go(l.claimWhenWoken)
	return l, nil
}

// serves reports whether the link was opened for c as it is now.
func (l *link) serves(c home.Connection) bool {
	return c.Name == l.connection.Name && c.URL == l.connection.URL && c.Credential == l.connection.Credential
}

// recheck makes the link reread the pause and look for work.
func (l *link) recheck() {
	l.changed.Fire()
	l.toClaim.Ring()
}

// listen keeps a socket open to the relay. While the worker is paused and has no runs it closes the socket.
func (l *link) listen() {
	for l.waitUntil(l.ctx, l.wantsSocket) == nil {
		ctx, cancel := context.WithCancel(l.ctx)
		l.tasks.Go(func() {
			_ = l.waitUntil(ctx, func() bool { return !l.wantsSocket() })
			cancel()
		})
		err := l.watch(ctx)
		refused := ctx.Err() == nil
		cancel()
		if refused {
			l.refused.Store(true)
			l.wake("")
			if api.CodeOf(err) == api.CodeUnauthenticated {
				l.warnf("the relay refused this computer: its access was revoked, so run `errand connect` again")
			} else {
				l.warnf("the relay refused this computer: %v", err)
			}
			// This is not one of l.tasks, because it may wait for a refresh that is closing this link.
			go l.quitIfAllRefused(err)
			return
		}
	}
}

func (l *link) wantsSocket() bool { return !Paused(l.Home) || len(l.currentRuns()) > 0 }

// waitUntil returns nil once the condition holds, checking it whenever l.changed fires.
func (l *link) waitUntil(ctx context.Context, holds func() bool) error {
	for ctx.Err() == nil {
		changed := l.changed.Next()
		if holds() {
			return nil
		}
		select {
		case <-changed:
		case <-ctx.Done():
		}
	}
	return ctx.Err()
}

// watch handles the relay's wake-ups until ctx ends or the relay refuses the credential.
func (l *link) watch(ctx context.Context) error {
	online := true
	return l.relay.Watch(ctx, api.TopicWork, func(wake client.Wake) error {
		if wake.Arrived {
			l.tasks.Go(func() { l.handleArrival(wake.Request) })
			return nil
		}
		if wake.Listening {
			l.ready()
			l.reachable.Fire()
			l.catchUp()
		}
		if wake.Listening != online {
			event := EventOffline
			online = wake.Listening
			if online {
				event = EventOnline
			}
			l.notify(Event{Event: event, Connection: l.connection.Name})
		}
		if !wake.Redundant || !l.published.Load() || len(l.currentRuns()) > 0 {
			l.wake(wake.Request)
		}
		return nil
	})
}

// wake handles news of one request, or of any if request is empty. A request that is running here gets its lease
// renewed, which is how a cancellation arrives. Any other news leads to a claim.
func (l *link) wake(request api.RequestID) {
	held := false
	for _, r := range l.currentRuns() {
		if request == "" || request == r.request {
			r.lease.toRenew.Ring()
			r.woken.Fire()
			held = request != ""
		}
	}
	if !held {
		l.toClaim.Ring()
	}
}

func (l *link) currentRuns() []*run {
	l.mu.Lock()
	defer l.mu.Unlock()
	return slices.Clone(l.runs)
}

// retry repeats a call through any outage. The pause between attempts ends early when the relay answers some other
// call.
func (l *link) retry(ctx context.Context, call func() error) error {
	for failures := 1; ; failures++ {
		reachable := l.reachable.Next()
		err := call()
		if err != nil && ctx.Err() != nil {
			return context.Cause(ctx)
		}
		if !client.IsTransient(err) {
			return err
		}
		select {
		case <-time.After(client.Backoff.Pause(failures)):
		case <-reachable:
		case <-ctx.Done():
			return context.Cause(ctx)
		}
	}
}

// warnf sends a warning to the owner, with secrets masked.
func (l *link) warnf(format string, args ...any) {
	secrets := scrub.New(append(scrub.FromEnvironment(l.Env), l.connection.Credential)...)
	l.notify(Event{
		Event: EventWarning, Connection: l.connection.Name, Detail: secrets.String(fmt.Sprintf(format, args...)),
	})
}
