//go:build unix

package readonly_test

import (
	"errors"
	"os"
	"path/filepath"
	"slices"
	"syscall"
	"testing"

	"github.com/errand-relay/errand/cli/agent"
	"github.com/errand-relay/errand/cli/agent/agenttest"
	"github.com/errand-relay/errand/cli/agent/readonly"
	"github.com/errand-relay/errand/infra/test/check"
	"github.com/errand-relay/errand/shared/api"
)

func TestNothingIsServedOnceTheHostRefuses(t *testing.T) {
	t.Parallel()
	m := newModel(t, map[string]string{"notes.md": "notes"})
	asked := m.fakeGH(`echo '{}'`)
	m.host.Slack = func(api.SlackQuery) (api.SlackMessages, error) {
		t.Error("Slack was read")
		return api.SlackMessages{}, nil
	}
	m.host.Decide = func(agent.ToolCall) agent.Permission { return agent.Permission{Reason: "the lease has ended"} }
	for _, action := range []string{"list", "search", "read", "attach"} {
		m.isRefused("files", args{"action": action, "path": "notes.md", "query": "notes"}, "the lease has ended")
	}
	m.isRefused("github", args{"resource": "issues"}, "the lease has ended")
	m.isRefused("slack", args{}, "the lease has ended")
	if asked() != "" || m.tools.Attached() != nil {
		t.Errorf("gh was asked %q; attached: %q", asked(), m.tools.Attached())
	}
}

func TestWhatIsReplacedDuringASearchIsNeitherFollowedNorWaitedFor(t *testing.T) {
	t.Parallel()
	m := newModel(t, map[string]string{
		".env": "needle", ".aws/needle": "", "in": "", "out": "", "pipe": "", "held-pipe": "", "stays": "needle",
		"folder-in/a": "", "folder-out/a": "", "folder-pipe/a": "",
	})
	outside := agenttest.WriteFile(t, t.TempDir(), "needle", "needle")
	link := func(target string) func(string) error {
		return func(path string) error { return os.Symlink(target, path) }
	}
	pipe := func(path string) error { return syscall.Mkfifo(path, 0o600) }
	replacements := map[string]func(path string) error{
		"in": link(".env"), "out": link(outside), "folder-in": link(".aws"), "folder-out": link(filepath.Dir(outside)),
		"pipe": pipe, "folder-pipe": pipe,
		"held-pipe": func(path string) error {
			err := pipe(path)
			if err == nil {
				writer := check.Must(os.OpenFile(path, os.O_RDWR, 0))
				t.Cleanup(func() { writer.Close() })
			}
			return err
		},
	}
	// The rules are consulted after an entry is listed, and before it is opened.
	m.run.Hidden = func(path string) bool {
		if replace := replacements[filepath.Base(path)]; replace != nil {
			if err := errors.Join(os.RemoveAll(path), replace(path)); err != nil {
				t.Error(err)
			}
		}
		return false
	}
	folder := check.Must(readonly.OpenFolder(m.run))
	defer folder.Close()
	var found []string
	for hit := range folder.Search(t.Context(), ".", "", readonly.Query{Terms: []string{"needle"}}) {
		if hit.Counts != nil || filepath.Base(hit.Path) == "needle" {
			found = append(found, hit.Path)
		}
	}
	if !slices.Equal(found, []string{"stays"}) {
		t.Errorf("found %q", found)
	}
}
