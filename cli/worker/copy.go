package worker

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/errand-relay/errand/cli/agent"
	"github.com/errand-relay/errand/cli/client"
	"github.com/errand-relay/errand/cli/patch"
	"github.com/errand-relay/errand/cli/policy/confine"
	"github.com/errand-relay/errand/cli/system/proc"
	"github.com/errand-relay/errand/cli/workcopy"
	"github.com/errand-relay/errand/shared/api"
	"github.com/errand-relay/errand/shared/request"
	"github.com/errand-relay/errand/shared/text"
	"github.com/errand-relay/errand/shared/text/secretfile"
)

// maxTooLargeNamed is how many of the folders that did not fit in a copy are named.
const maxTooLargeNamed = 10

// workplace is where a run works, if that is a copy, and what is known about the code there.
type workplace struct {
	copy     *workcopy.Copy // Nil for a run in the owner's own folder, and once the copy is given back.
	notes    []string       // What the agent is told about the copy.
	checkout *api.Checkout
	before   *workcopy.Listing // The owner's files before an action in place.
	changes  *api.Changes      // Set once the run's processes are gone.
}

// prepareWorkplace gives the run its copy if it needs one, and points the plan at it. An action needs one unless the
// owner chose otherwise. A read-only run needs one only to look at other code than the owner's folder holds.
func (r *run) prepareWorkplace(ctx context.Context, p *launchPlan) (err error) {
	acts := r.Work.Access == api.Action
	if acts && !p.profile.Copy {
		if r.Work.Source != nil {
			return &workcopy.StartError{Reason: "the agent now works in place, and cannot start from other code"}
		}
		r.checkout = workcopy.Describe(ctx, p.profile.Folder, p.env)
		r.before = workcopy.ListInPlace(ctx, p.profile.Folder, p.env)
		return nil
	}
	start, err := r.findStart(ctx)
	if err != nil {
		return err
	}
	if !acts && start.Ref == "" && len(start.Steps) == 0 {
		r.checkout = workcopy.Describe(ctx, p.profile.Folder, p.env)
		return nil
	}
	err = r.openCopy(ctx, *p, start)
	if _, refused := errors.AsType[*workcopy.StartError](err); refused && start.Inherited {
		r.noteEarlierChangesLost(err)
		err = r.openCopy(ctx, *p, patch.Start{})
	}
	if err != nil {
		return err
	}
	r.checkout = &api.Checkout{Commit: r.copy.Commit, Copy: true}
	r.log.Stepf("working in a copy at %s", r.copy.Folder)
	p.env = environmentIn(r.copy, p.env)
	p.guard, err = r.loadGuard(*p)
	return err
}

// findStart returns the code that the run starts from: what the asker named, or where the earlier turn ended.
func (r *run) findStart(ctx context.Context) (start patch.Start, err error) {
	asked := api.Request{ID: r.request, Source: r.Work.Source}
	if asked.Source != nil {
		if err := asked.Source.Check(); err != nil {
			return start, err
		}
	}
	if turns := r.Work.Earlier; r.Work.EarlierCopy && len(turns) > 0 {
		asked.ReplyTo = turns[len(turns)-1].Request
	}
	err = r.link.retry(ctx, func() (err error) {
		start, err = patch.StartOf(ctx, r.link.relay, asked)
		return err
	})
	if errors.Is(err, patch.ErrEarlierGone) {
		r.noteEarlierChangesLost(err)
		return patch.Start{}, nil
	}
	return start, err
}

func (r *run) noteEarlierChangesLost(cause error) {
	r.log.Stepf("the follow-up starts afresh, and not where the earlier turn ended: %v", cause)
	r.notes = append(r.notes, "The changes from the earlier turns could not be restored. Say so in your reply.")
}

// copyOptions describes an asker's copy of the commit that the owner has checked out.
func copyOptions(p launchPlan, asker api.Person) workcopy.Options {
	return workcopy.Options{
		Folder: p.profile.Folder, Env: p.env, Include: p.profile.Include,
		Rules: client.Version() + p.guard.HidingRules(), Asker: asker.AskerKey(),
		Closed: func(path string) bool {
			if !secretfile.MayBePublic(path) {
				return p.guard.Hidden(path)
			}
			// The policy reads a .pem file to tell a certificate from a key, which it cannot do for one in the history.
			_, missing := os.Lstat(path)
			return missing != nil || p.guard.Hidden(path)
		},
	}
}

func (r *run) openCopy(ctx context.Context, p launchPlan, start patch.Start) (err error) {
	options := copyOptions(p, r.Work.Asker)
	options.Ref, options.Known = start.Ref, start.Inherited
	var patches []patch.File
	err = r.link.retry(ctx, func() (err error) {
		patches, err = start.Download(ctx, r.link.relay, r.link.journal.path(r.Lease, "patches"))
		return err
	})
	if err != nil {
		return fmt.Errorf("cannot fetch the changes to start from: %w", err)
	}
	for _, file := range patches {
		// Git also applies patches in other forms, which the owner's page would not have shown truly.
		if _, err := patch.Read(file.Path); err != nil {
			return errors.Join(&workcopy.StartError{Reason: "the changes are not a patch in git's format"}, err)
		}
		options.Patches = append(options.Patches, file.Path)
	}
	if r.copy, err = r.link.copies.Open(ctx, options); err == nil {
		r.describeCopy(start)
	}
	return err
}

// describeCopy writes what the agent needs to know about its copy.
func (r *run) describeCopy(start patch.Start) {
	notes := []string{"That folder is a copy of your user's, without their uncommitted work or their credentials."}
	if r.copy.Commit == "" {
		notes = []string{"That folder is a copy of your user's as it is now, without their credentials. Any git " +
			"repository inside it is without its history and its uncommitted work."}
	} else {
		notes = append(notes, fmt.Sprintf("It is at commit %s.", request.ShortCommit(r.copy.Commit)))
	}
	if slices.ContainsFunc(start.Steps, func(step patch.Step) bool { return step.Side == api.SideInputs }) {
		notes = append(notes, "The teammate's own changes are applied, uncommitted.")
	}
	if slices.ContainsFunc(start.Steps, func(step patch.Step) bool { return step.Side == api.SideReply }) {
		notes = append(notes, "Your changes from the earlier turns are applied, uncommitted, though the path may differ.")
	}
	if r.Work.Access == api.Action {
		notes = append(notes, "Ignored files such as installed dependencies are there too. Whatever else you change in it "+
			"goes to the teammate as a patch, so you need not commit or send those files, and should leave no scratch files.")
	}
	if len(r.copy.TooLarge) > 0 {
		notes = append(notes, r.tooLargeNotice())
		r.log.Stepf("%s", r.tooLargeNotice())
	}
	r.notes = append(notes, r.notes...)
}

func (r *run) tooLargeNotice() string {
	largest := r.copy.TooLarge[max(0, len(r.copy.TooLarge)-maxTooLargeNamed):]
	return fmt.Sprintf("For lack of room, the copy is without %s: %s.",
		text.Count(len(r.copy.TooLarge), "ignored path"), strings.Join(largest, ", "))
}

// environmentIn adapts an agent's environment to a copy. PATH gains no folder of the copy, because the agent's own
// program looks there from outside the sandbox.
func environmentIn(c *workcopy.Copy, env []string) []string {
	// Git must not look above a copy that has no .git.
	env = append(slices.Clone(env), "PWD="+c.Folder, "GIT_CEILING_DIRECTORIES="+filepath.Dir(c.Root))
	// A Python environment that was active in the owner's shell would import the owner's code.
	path := slices.DeleteFunc(filepath.SplitList(proc.Getenv(env, "PATH")), func(dir string) bool {
		_, err := os.Stat(filepath.Join(dir, "..", "pyvenv.cfg"))
		return err == nil && confine.Within(c.Original, dir)
	})
	env = slices.DeleteFunc(env, func(entry string) bool {
		dir, isVenv := strings.CutPrefix(entry, "VIRTUAL_ENV=")
		return isVenv && confine.Within(c.Original, dir)
	})
	return append(env, "PATH="+strings.Join(path, string(filepath.ListSeparator)))
}

// inWorkplace moves an agent's run into the copy, if there is one.
func (r *run) inWorkplace(run agent.Run) agent.Run {
	if c := r.copy; c != nil {
		run.Profile.Folder = c.Folder
		run.Copy = &agent.Copy{Root: c.Root, History: c.History, Original: c.Original, Notes: r.notes}
	}
	return run
}

// closeCopy gives the copy back, for another run to use. That measures its size on disk, so it is done in the
// background, where it does not delay the reply. It may be called twice.
func (r *run) closeCopy() {
	if r.copy != nil {
		r.link.tasks.Go(r.copy.Close)
		r.copy = nil
	}
}
