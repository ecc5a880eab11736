package worker

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/errand-relay/errand/cli/patch"
	"github.com/errand-relay/errand/cli/worker/outgoing"
	"github.com/errand-relay/errand/cli/worker/runlog"
	"github.com/errand-relay/errand/shared/api"
	"github.com/errand-relay/errand/shared/text/diff"
)

// findChanges works out what a run has changed, however it ended. Its processes must be gone. A copy's patch is
// written among the run's logs, where it stays for the owner whether or not it is sent.
func (r *run) findChanges() (withheld []api.Withheld, err error) {
	// A run that was stopped still has changes to report, so this does not end with the run.
	ctx := r.link.graceCtx
	switch {
	case r.before != nil:
		r.changes = r.before.Changes(ctx).Trimmed()
		return nil, nil
	case r.copy == nil || r.Work.Access != api.Action:
		return nil, nil
	}
	path := r.link.history.Path(r.request, runlog.PatchFile)
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_TRUNC, 0o600)
	if err != nil {
		return nil, err
	}
	check := r.outgoingCheck(ctx)
	withheld, err = r.copy.Changes(ctx, file, func(name string) error { return check.Path(r.fromAgentFolder(name)) })
	var files []diff.File
	if err = errors.Join(err, file.Close()); err == nil {
		files, err = patch.Read(path)
	}
	if len(files) == 0 {
		return withheld, errors.Join(err, os.Remove(path))
	}
	changes := patch.Summarize(files)
	changes.Base, changes.FirstCommit = r.copy.Commit, r.copy.FirstCommit
	for i, file := range changes.Files {
		changes.Files[i].Path, changes.Files[i].From = r.secrets.String(file.Path), r.secrets.String(file.From)
	}
	r.changes = changes.Trimmed()
	return withheld, nil
}

// fromAgentFolder returns a path of the patch relative to the agent's folder, which may be below the copy's top.
func (r *run) fromAgentFolder(name string) string {
	if r.copy == nil {
		return filepath.FromSlash(name)
	}
	relative, _ := filepath.Rel(r.copy.Folder, filepath.Join(r.copy.Root, filepath.FromSlash(name)))
	return relative
}

// addChanges puts what findChanges found in a reply's result.
func (r *run) addChanges(withheld []api.Withheld, err error) {
	r.Result.Checkout, r.Result.Changes = r.checkout, r.changes
	for _, file := range withheld {
		r.withhold(&r.Result, file.Path, "its change is not in the patch: "+file.Reason)
	}
	if err != nil {
		r.requireReview(fmt.Sprintf("its patch could not be made (%v), and its changes are in %s until the next request",
			err, r.copy.Root))
	}
	if r.copy != nil && len(r.copy.TooLarge) > 0 {
		r.Result.Detail = strings.TrimSpace(r.Result.Detail + " " + r.tooLargeNotice())
	}
}

// hasPatch reports whether the result has a patch to send.
func (r *run) hasPatch() bool { return r.Result.Changes != nil && !r.Result.Changes.InPlace }

// keepPatch puts the run's patch in the snapshot. It must come before any other file, so that it keeps its name.
func (r *run) keepPatch(ctx context.Context, snapshot *outgoing.Snapshot) error {
	path := r.link.history.Path(r.request, runlog.PatchFile)
	files, err := patch.Read(path)
	if err != nil {
		return err
	}
	encoded := make([][]string, len(files))
	if r.copy != nil { // Otherwise the worker was restarted, and the snapshot holds the patch for review.
		if encoded, err = r.copy.SaveEncoded(ctx, files); err != nil {
			return err
		}
	}
	touched := make([]outgoing.Touched, len(files))
	for i, file := range files {
		touched[i] = outgoing.Touched{Path: r.fromAgentFolder(file.Path()), Encoded: encoded[i]}
	}
	return snapshot.AddPatch(ctx, api.PatchName, path, touched)
}

// withSentPatch returns a result's changes with the hash of its patch, if that is among the files that were sent.
// Without the hash, only the owner sees them.
func withSentPatch(changes *api.Changes, kept, sent []outgoing.File) *api.Changes {
	if changes == nil || changes.InPlace || len(kept) == 0 || kept[0].Name != api.PatchName ||
		!slices.Contains(sent, kept[0]) {
		return changes
	}
	withPatch := *changes
	withPatch.Patch = kept[0].SHA256
	return &withPatch
}
