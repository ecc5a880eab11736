package worker

import (
	"context"
	"errors"
	"fmt"

	"github.com/errand-relay/errand/cli/agent"
	"github.com/errand-relay/errand/cli/agent/kinds"
	"github.com/errand-relay/errand/cli/policy"
	"github.com/errand-relay/errand/cli/policy/guard"
	"github.com/errand-relay/errand/cli/system/desktop"
	"github.com/errand-relay/errand/shared/api"
	"github.com/errand-relay/errand/shared/text"
)

// These are reasons for denying a tool call. The agent is told them, so they name nothing of the owner's.
var (
	errLeaseUnconfirmed = errors.New("the relay cannot be reached to confirm that the request still stands")
	errReadOnly         = errors.New("this run is read-only")
)

// policyOptions says which of the owner's rules apply when an asker uses an agent.
func (l *link) policyOptions(p launchPlan, asker api.Person) policy.LoadOptions {
	return policy.LoadOptions{
		Home: l.Home, Folder: p.profile.Folder, Mode: p.profile.Mode, UserHome: kinds.UserHome(l.Env),
		Scope: policy.Scope{Connection: l.connection.ID, Asker: asker, Agent: p.agent.Name},
	}
}

// loadGuard loads the owner's policy for this run.
func (r *run) loadGuard(p launchPlan) (*guard.Guard, error) {
	setting := r.link.policyOptions(p, r.Work.Asker)
	setting.Run, setting.Variables = r.folders.all(), r.folders.variables()
	if r.copy != nil {
		setting.Copy = policy.Copy{Root: r.copy.Root, Original: r.copy.Original}
	}
	setting.Isolation = policy.Isolation{
		Sandbox: p.profile.Sandbox, Sealed: kinds.Sealed(p.profile), InCopy: r.copy != nil,
	}
	if r.Work.Access != api.Action {
		setting.Mode = api.ModeYolo // The run's tools are already confined, so only the deny rules apply.
	}
	return guard.Load(guard.Config{
		LoadOptions: setting, Secrets: r.secrets, Salt: string(r.Lease), DontAsk: r.Work.DontAsk, Logf: r.log.Stepf,
		Warnf: r.link.warnf, Changed: r.changeDetector(p),
	})
}

// Permit implements agent.Host.
func (h *runHost) Permit(ctx context.Context, call agent.ToolCall) agent.Permission {
	call.Unsandboxed = h.plan.guard.Leaves(call)
	if err := h.checkCall(ctx, call); err != nil {
		h.run.denied.Add(1)
		if errors.Is(context.Cause(h.ctx), agent.ErrCapReached) {
			h.run.deniedAtCap.Store(true)
		}
		h.run.log.Stepf("denied %s: %v", guard.Describe(call, h.run.secrets), err)
		if h.stream != nil {
			h.stream.EmitDenial(call, err)
		}
		return agent.Permission{Reason: h.run.secrets.String(err.Error())}
	}
	return agent.Permission{Allow: true, Unsandboxed: call.Unsandboxed}
}

// checkCall returns why a tool call may not go ahead, or nil. It checks the lease last, just before the grant.
func (h *runHost) checkCall(asking context.Context, call agent.ToolCall) error {
	ctx, cancel := context.WithTimeoutCause(h.ctx, h.run.link.promptLifetime, guard.ErrUnanswered)
	defer cancel()
	defer context.AfterFunc(asking, cancel)()

	if h.run.Work.Access != api.Action && (call.Tool == agent.ToolShell || call.Tool == agent.ToolWrite) {
		return errReadOnly
	}
	if err := h.plan.guard.Judge(ctx, call, h.askOwner); err != nil {
		return err
	}
	err := h.run.lease.waitUntilValid(ctx)
	if errors.Is(err, guard.ErrUnanswered) {
		return errLeaseUnconfirmed
	}
	return err
}

// askOwner sends a tool prompt to the owner through the relay, and returns it once it is answered. It gives up when
// the lease expires.
func (h *runHost) askOwner(ctx context.Context, call api.ToolCall) (p api.Prompt, err error) {
	r := h.run
	ctx, stop := r.lease.contextUntilExpiry(ctx)
	defer stop()
	ask := api.NewPrompt{ID: api.NewID[api.PromptID]("ask"), Request: r.request, Lease: r.lease.token, Call: call}
	if h.stream != nil {
		h.stream.EmitPrompt(ask)
		defer func() { h.stream.EmitAnswer(ask, p, err) }()
	}
	// The first call creates the prompt. Each later one checks for its answer.
	send := func() (api.Prompt, error) { return r.link.relay.Prompt(ctx, ask) }
	for announced := false; ; announced = true {
		woken := r.woken.Next()
		if err = r.link.retry(ctx, func() (err error) { p, err = send(); return err }); err != nil {
			break
		}
		if p.State != api.PromptOpen {
			return p, guard.CheckAnswer(ask, p)
		}
		if !announced {
			h.announcePrompt(p)
			send = func() (api.Prompt, error) { return r.link.relay.CheckPrompt(ctx, ask.ID, ask.Lease) }
		}
		select {
		case <-woken:
		case <-ctx.Done():
		}
	}
	h.withdrawPrompt(ask)
	if ctx.Err() != nil {
		return p, context.Cause(ctx)
	}
	return p, fmt.Errorf("the owner cannot be asked: %w", err)
}

// withdrawPrompt keeps the owner from answering a call that is no longer waiting. If that fails, the prompt expires
// by itself.
func (h *runHost) withdrawPrompt(ask api.NewPrompt) {
	l := h.run.link
	l.tasks.Go(func() {
		ctx, cancel := context.WithTimeout(l.graceCtx, api.PromptLifetime)
		defer cancel()
		_ = l.retry(ctx, func() error { return l.relay.WithdrawPrompt(ctx, ask.ID, ask.Lease) })
	})
}

func (h *runHost) announcePrompt(p api.Prompt) {
	l, event := h.run.link, h.run.event(EventAsking)
	waits := text.Line(h.run.Work.Agent) + " is waiting for you to allow or reject a step"
	event.Detail = waits + ": " + text.Line(p.URL)
	l.notify(event)
	if l.Desktop {
		l.tasks.Go(func() { desktop.Notify(l.ctx, l.Env, "Errand", waits+".") })
	}
}
