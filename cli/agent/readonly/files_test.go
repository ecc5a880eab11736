package readonly_test

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"github.com/errand-relay/errand/cli/agent/agenttest"
	"github.com/errand-relay/errand/shared/text/scrub"
)

var privateKey = "-----BEGIN PRIVATE" + " KEY-----\n" +
	strings.Repeat("KEPTBACK"+strings.Repeat("Qx7", 18)+"\n", 20) + "-----END PRIVATE" + " KEY-----\n"

func TestFilesAreListedSearchedReadAndAttached(t *testing.T) {
	t.Parallel()
	m := newModel(t, map[string]string{
		"README.md":               "\uFEFFIntro\r\nLaunch in ÅRHUS\r\n",
		"docs/launch.png":         "\x89PNG\x00launch",
		"docs/wide.txt":           "\xff\xfel\x00a\x00u\x00n\x00c\x00h\x00",
		"node_modules/x/index.js": "launch",
	})
	m.gets("files", args{"action": "list"}, "README.md (28 B)\ndocs/\nnode_modules/")
	m.gets("files", args{"action": "list", "glob": "*.PNG"}, "docs/launch.png")
	m.gets("files", args{"action": "search", "query": "LAUNCH"},
		"README.md:2: Launch in ÅRHUS\ndocs/launch.png (the name matches)\ndocs/wide.txt:1: launch")
	m.gets("files", args{"action": "search", "query": "århus | intro", "glob": "*.md"},
		"README.md:1: Intro\nREADME.md:2: Launch in ÅRHUS")
	m.gets("files", args{"action": "search", "query": "launch", "path": "node_modules"},
		"node_modules/x/index.js:1: launch")
	m.gets("files", args{"action": "read", "path": filepath.Join(m.run.Profile.Folder, "README.md"), "line": 2},
		"2\tLaunch in ÅRHUS")
	m.isRefused("files", args{"action": "read", "path": "docs/launch.png"}, "can still be attached")
	m.isRefused("files", args{"action": "read", "path": "gone.txt"}, syscall.ENOENT.Error())
	m.isRefused("files", args{"action": "attach", "path": "docs"}, "not a regular file")
	agenttest.WriteFile(t, m.run.Profile.Folder, ".git/packed-refs", "history")
	m.isRefused("files", args{"action": "attach", "path": ".git/packed-refs"}, "version control")
	for range 2 {
		m.gets("files", args{"action": "attach", "path": "docs/launch.png"}, "docs/launch.png will be sent with your reply.")
	}
	if attached := m.tools.Attached(); !slices.Equal(attached, []string{filepath.Join("docs", "launch.png")}) {
		t.Errorf("attached: %q", attached)
	}
}

func TestTheAskersFilesCanBeReadEvenInsideErrandsHome(t *testing.T) {
	t.Parallel()
	m := newModel(t, nil)
	m.run.Inputs = filepath.Join(m.run.Home, "inputs")
	brief := agenttest.WriteFile(t, m.run.Inputs, "brief.txt", "from the asker")
	agenttest.WriteFile(t, m.run.Home, "connections.json", "KEPTBACK")
	m.gets("files", args{"action": "read", "path": brief}, "1\tfrom the asker")
	m.gets("files", args{"action": "search", "path": m.run.Inputs, "query": "asker"},
		filepath.ToSlash(brief)+":1: from the asker")
	m.isRefused("files", args{"action": "read", "path": m.run.Inputs + "/../connections.json"}, "outside the folder")
	m.isRefused("files", args{"action": "attach", "path": brief}, "teammate's own")
}

func TestARetypedNameIsFoundWhenOnlyOneFileMatches(t *testing.T) {
	t.Parallel()
	m := newModel(t, map[string]string{"my\u202fnotes/a.txt": "found", "b\u202fc": "one", "b\u00a0c": "other"})
	agenttest.WriteFile(t, m.run.Inputs, "Shot 9.41\u202fAM.txt", "attached")
	m.gets("files", args{"action": "read", "path": "my notes/a.txt"}, "1\tfound")
	m.gets("files", args{"action": "read", "path": m.run.Inputs + "/Shot 9.41 AM.txt"}, "1\tattached")
	m.isRefused("files", args{"action": "read", "path": "b c"}, syscall.ENOENT.Error())
}

func TestNoActionReachesACredentialOrLeavesTheFolder(t *testing.T) {
	t.Parallel()
	m := newModel(t, map[string]string{
		".env": "KEPTBACK", ".aws/credentials": "KEPTBACK", "deploy": privateKey, "state/device.json": "KEPTBACK",
		"denied/plan.md": "KEPTBACK", "a/.codex/auth.json": "KEPTBACK", "a/site.pem": "KEPTBACK",
	})
	folder := m.run.Profile.Folder
	m.run.Home = filepath.Join(folder, "state")
	m.run.Hidden = func(path string) bool { return filepath.Base(path) == "denied" }
	outside := agenttest.WriteFile(t, t.TempDir(), "diary.txt", "KEPTBACK")
	for link, target := range map[string]string{
		"file-link": outside, "folder-link": filepath.Dir(outside), "env-link": ".env",
	} {
		if err := os.Symlink(target, filepath.Join(folder, link)); err != nil {
			t.Fatal(err)
		}
	}
	for _, action := range []string{"list", "search", "read", "attach"} {
		for _, path := range []string{".env", ".ENV", ".aws", "env-link", "state/device.json"} {
			m.isRefused("files", args{"action": action, "path": path, "query": "kept"}, "credential")
		}
		for _, path := range []string{outside, "..", "file-link", "folder-link", "folder-link/diary.txt"} {
			m.isRefused("files", args{"action": action, "path": path, "query": "kept"}, "outside the folder")
		}
	}
	m.isRefused("files", args{"action": "read", "path": "deploy"}, "credential")
	m.isRefused("files", args{"action": "attach", "path": "deploy"}, "credential")
	m.gets("files", args{"action": "search", "query": "keptback|diary|credentials"}, "Nothing matches.")
	m.gets("files", args{"action": "list", "glob": "*"}, "deploy")
}

func TestASecretCannotBeTakenOutPieceByPiece(t *testing.T) {
	t.Parallel()
	m := newModel(t, map[string]string{
		"config.yaml": strings.Repeat("# padding\n", 200) + privateKey,
		"bundle.js":   strings.Repeat(" ", 4090) + token,
		"notes.txt":   "we use owners-own-value here",
	})
	m.run.Secrets = scrub.New("owners-own-value")
	for _, guess := range []string{"keptback", token[:12], "owners-own"} {
		m.gets("files", args{"action": "search", "query": guess}, "Nothing matches.")
	}
	for _, input := range []args{
		{"path": "config.yaml", "line": 203}, {"path": "config.yaml", "offset": 203}, {"path": "bundle.js"},
		{"path": "notes.txt"},
	} {
		input["action"] = "read"
		if answer, ok := m.call("files", input); !ok || regexp.MustCompile(`KEPTBACK|aB3dE6|own-value`).MatchString(answer) {
			t.Errorf("%v answered %q", input, strings.TrimSpace(answer))
		}
	}
}

var nextPage = regexp.MustCompile(`\[There is more: repeat the call with offset (\d+)\.\]$`)

func (m *model) allPages(input args) (whole string, pages int) {
	for {
		answer, ok := m.call("files", input)
		if !ok || len(answer) > 25<<10 {
			m.t.Fatalf("%v answered %d bytes: %.100s", input, len(answer), answer)
		}
		whole, pages = whole+nextPage.ReplaceAllString(answer, ""), pages+1
		more := nextPage.FindStringSubmatch(answer)
		if more == nil {
			return whole, pages
		}
		input["offset"], _ = strconv.Atoi(more[1])
	}
}

func TestPagesAddUpToTheWhole(t *testing.T) {
	t.Parallel()
	long := strings.Repeat("å€x", 20_000)
	files, found := map[string]string{"one-line.json": long}, ""
	for i := range 400 {
		name, line := fmt.Sprintf("logs/%03d.txt", i), "needle "+strings.Repeat("hay", 50)
		files[name], found = line, found+name+":1: "+line+"\n"
	}
	m := newModel(t, files)
	if whole, pages := m.allPages(args{"action": "search", "query": "needle"}); whole != found || pages < 3 {
		t.Errorf("%d pages of a search held %d bytes of %d", pages, len(whole), len(found))
	}
	whole, pages := m.allPages(args{"action": "read", "path": "one-line.json"})
	if strings.NewReplacer("1\t", "", "\n", "").Replace(whole) != long || pages < 3 {
		t.Errorf("%d pages of one long line held %d bytes", pages, len(whole))
	}
}

func TestAMatchIsFoundAndShownWhereverItLies(t *testing.T) {
	t.Parallel()
	files := map[string]string{}
	for at := 64<<10 - 7; at <= 64<<10; at++ {
		files[strconv.Itoa(at)] = strings.Repeat("x", at) + "Needle"
	}
	answer, _ := newModel(t, files).call("files", args{"action": "search", "query": "needle"})
	if strings.Count(answer, "xNeedle") != len(files) {
		t.Errorf("across the end of a block, found:\n%s", answer)
	}
}
