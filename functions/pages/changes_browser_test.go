//go:build browser

package pages_test

import (
	"crypto/sha256"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/errand-relay/errand/cli/client/transfer"
	"github.com/errand-relay/errand/cli/patch"
	"github.com/errand-relay/errand/infra/test/check"
	"github.com/errand-relay/errand/infra/test/relaytest"
	"github.com/errand-relay/errand/shared/api"
)

const (
	baseCommit = "4be1c07d92a35f6e8810b7c4d1f09a6e53c2b8d7"
	retryPatch = `diff --git a/billing/retry.go b/billing/retry.go
index 1111111..2222222 100644
--- a/billing/retry.go
+++ b/billing/retry.go
@@ -41,5 +41,6 @@ func (q *Queue) due(p Payment) bool {
 	if p.Attempts >= 3 {
 		return false
 	}
-	return p.FailedAt.Day() == now.Day()
+	// A payment may fail just before midnight.
+	return now.Sub(p.FailedAt) < retryWindow
 }
`
	oddPatch = `diff --git "a/na\303\257ve.txt" b/moved.txt
similarity index 100%
rename from "na\303\257ve.txt"
rename to moved.txt
diff --git a/run.sh b/run.sh
new file mode 100755
index 0000000..3333333
--- /dev/null
+++ b/run.sh
@@ -0,0 +1,2 @@
`
)

// uploadPatch uploads a patch under a name, and returns it with its summary.
func uploadPatch(t *testing.T, by *relaytest.Person, name, content string) (api.UploadID, *api.Changes) {
	path := filepath.Join(t.TempDir(), name)
	check.NoError(t, os.WriteFile(path, []byte(content), 0o600))
	changes := patch.Summarize(check.Must(patch.Read(path)))
	changes.Base, changes.Patch = baseCommit, fmt.Sprintf("%x", sha256.Sum256([]byte(content)))
	sources := []transfer.Source{transfer.FromPath(path)}
	return check.Must(transfer.Upload(t.Context(), by.Client, sources, transfer.Options{})), &changes
}

// newTeamWithCopies returns a team whose agent works in a copy of its folder.
func newTeamWithCopies(t *testing.T) *relaytest.Team {
	team := relaytest.NewTeam(t)
	profile := guarded
	profile.Copy = true
	team.Owner.Publish("helper", profile)
	return team
}

func TestPatchesAreShownAsDiffsBeforeApprovalAndWithTheReply(t *testing.T) {
	t.Parallel()
	team := newTeamWithCopies(t)
	sent, _ := uploadPatch(t, team.Asker, api.DiffName, oddPatch+"+"+hostile+"\n+"+strings.Repeat("long", 200)+"\n")
	asked := team.Asker.AskWith(api.Ask{
		To: "owner", Text: "Run the tests on my changes.", Access: api.Action, Upload: sent,
		Source: &api.Source{Ref: baseCommit, Diff: true},
	})
	owner := open(t, team.Relay, team.Owner, pathOf(asked))
	owner.see("In a copy of that folder", "4be1c07d92a3, with the asker's changes", "was naïve.txt", "new, executable",
		hostileAsShown)
	owner.inspect("request-with-diff")

	id := team.Ask("Payments that fail at night are never retried. Find out why, and fix it.", api.Action)
	asker := open(t, team.Relay, team.Asker, "/requests/"+string(id))
	team.Owner.Decide(id, api.Approve)
	upload, changes := uploadPatch(t, team.Owner, api.PatchName, retryPatch)
	team.Owner.Launch(id).FinishWith(api.Result{
		Reply: "`due` compared calendar days, so nothing was retried after midnight. The tests pass.", Upload: upload,
		Changes: changes, Checkout: &api.Checkout{Commit: baseCommit, Copy: true},
	})
	asker.see("Changed 1 file, +2 -1", "About commit 4be1c07d92a3", "now.Sub(p.FailedAt)", "errand apply "+string(id),
		"!Skip to your decision")
	marked := until[string](asker, `() => [...document.querySelectorAll(".added, .removed")].map((row) =>
		row.dataset.margin + row.querySelector("[class^=hl-]").className).join()`)
	if marked != "44 -hl-keyword,44 +hl-comment,45 +hl-keyword" {
		t.Errorf("the changed lines are %q", marked)
	}
	asker.inspect("request-with-patch")
}

func TestALongDiffHasEveryLineButLaysOutOnlyThoseNearTheScreen(t *testing.T) {
	t.Parallel()
	team := newTeamWithCopies(t)
	const lines = 1234
	long := strings.Replace(oddPatch, "+1,2 @@", fmt.Sprintf("+1,%d @@", lines), 1) + strings.Repeat("+true\n", lines)
	sent, _ := uploadPatch(t, team.Asker, api.DiffName, long)
	owner := open(t, team.Relay, team.Owner, pathOf(team.Asker.AskWith(api.Ask{
		To: "owner", Text: "Run it.", Access: api.Action, Upload: sent, Source: &api.Source{Ref: baseCommit, Diff: true},
	})))
	const lastLineIsLaidOut = `() => {
		const last = document.querySelectorAll(".added")[%[1]d - 1];
		const laidOut = last?.checkVisibility({contentVisibilityAuto: true});
		return (last?.dataset.margin === "%[1]d +" && laidOut === %[2]t) || null;
	}`
	until[bool](owner, fmt.Sprintf(lastLineIsLaidOut, lines, false))
	owner.click("Skip to your decision")
	until[bool](owner, fmt.Sprintf(lastLineIsLaidOut, lines, true))
	owner.click("Approve action")
	owner.see("Approved")
}
