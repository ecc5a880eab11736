package worker

import (
	"fmt"
	"path/filepath"

	"github.com/errand-relay/errand/cli/agent/kinds"
	"github.com/errand-relay/errand/cli/policy/guard"
	"github.com/errand-relay/errand/cli/system/desktop"
	"github.com/errand-relay/errand/shared/api"
	"github.com/errand-relay/errand/shared/request"
	"github.com/errand-relay/errand/shared/text"
)

// arrivalExcerptBytes is about as much of a request as a desktop shows.
const arrivalExcerptBytes = 200

// handleArrival acts on a new request that waits for the owner's decision. It is best effort, because the inbox and
// their destinations tell them too, and a run makes its own copy if it must.
func (l *link) handleArrival(id api.RequestID) {
	r, err := l.relay.Request(l.ctx, id)
	if err != nil || r.State != api.Pending {
		return
	}
	if l.Desktop {
		l.tasks.Go(func() { l.announceArrival(r) })
	}
	l.prefetchCopy(r)
}

// announceArrival shows a request on the owner's desktop.
func (l *link) announceArrival(r api.Request) {
	body := fmt.Sprintf("@%s asks %s: %s\nDecide at %s",
		r.Asker.MarkedHandle(), text.Line(r.Agent), text.Clip(text.Line(r.Text), arrivalExcerptBytes), text.Line(r.URL))
	// Not every desktop can take a notification back, so this one must stay true if another owner is quicker.
	for _, fact := range request.OfferFacts(r) {
		body += "\n" + text.Line(fact.Name+" "+fact.Value)
	}
	desktop.Notify(l.ctx, l.Env, "Errand", body)
}

// prefetchCopy readies the asker's copy while the owner decides. The request is not approved, so only the owner's own
// commit is copied: nothing that the asker named is fetched, and the commands that supply the agent's keys do not run.
func (l *link) prefetchCopy(r api.Request) {
	if r.Access != api.Action || r.Source != nil || r.ReplyTo != "" || Paused(l.Home) {
		return
	}
	connection, _ := l.Home.Connection(l.connection.Name)
	a, found := connection.Agent(r.Agent)
	if !found || !kinds.WorksInCopy(a) {
		return
	}
	a.Env = nil // A value may be a !command, which Environment would run.
	env, envErr := kinds.Environment(l.ctx, a, l.Env)
	folder, folderErr := filepath.EvalSymlinks(a.Folder)
	if envErr != nil || folderErr != nil {
		return
	}
	p := launchPlan{agent: a, env: env, profile: api.Profile{Folder: folder, Include: a.Include}}
	var err error
	if p.guard, err = guard.Load(guard.Config{LoadOptions: l.policyOptions(p, r.Asker)}); err == nil {
		l.copies.Prefetch(l.ctx, copyOptions(p, r.Asker))
	}
}
