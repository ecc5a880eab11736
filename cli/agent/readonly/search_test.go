package readonly_test

import (
	"fmt"
	"io/fs"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/errand-relay/errand/cli/home"
	"github.com/errand-relay/errand/cli/policy"
	"github.com/errand-relay/errand/infra/test/check"
	"github.com/errand-relay/errand/scripts/bench/table"
	"github.com/errand-relay/errand/shared/api"
)

func TestARegularExpressionFindsTheSameLinesAsTryingItOnEach(t *testing.T) {
	t.Parallel()
	random := rand.New(rand.NewPCG(1, 2))
	pick := func(most int, from ...string) (joined string) {
		for range 1 + random.IntN(most) {
			joined += from[random.IntN(len(from))]
		}
		return joined
	}
	files := map[string]string{}
	for i := range 40 {
		files[fmt.Sprintf("%02d", i)] = pick(12, "a", "A", "x", "X", "é", "É", "k", "-", "\n", "\r\n") + "k"
	}
	m := newModel(t, files)
	for range 300 {
		regex := pick(1, "", "(?i)") + pick(1, "a", "x", "É", "[ak]") +
			pick(3, "a", "X", "é", "k?", "x*", "(ax|-)", "a{0,2}", "(A)+", "$", `\b`, "|^k", "[^a0-9]", ".")
		var want []string
		for i := range len(files) {
			name := fmt.Sprintf("%02d", i)
			for n, line := range strings.Split(strings.ReplaceAll(files[name], "\r", ""), "\n") {
				if regexp.MustCompile(regex).MatchString(line) {
					want = append(want, fmt.Sprintf("%s:%d: %s", name, n+1, line))
				}
			}
		}
		if want == nil {
			want = []string{"Nothing matches."}
		}
		m.gets("files", args{"action": "search", "regex": regex}, strings.Join(want, "\n"))
	}
	m.isRefused("files", args{"action": "search", "regex": "a(?=b)"}, "RE2")
	m.isRefused("files", args{"action": "search", "regex": "a", "query": "a"}, "not both")
}

func TestALiteralIsFoundAtEveryOffsetAndInEveryLetterCase(t *testing.T) {
	t.Parallel()
	for _, word := range []struct{ query, written, nearly string }{
		{"q", "Q", "1"}, {"jazz_Quiz", "JAZZ_qUIZ", "jazz_quit"}, {"привет", "ПРИВЕТ", "привес"}, {"ΟΔΟΣ", "οδος", "οδοι"},
	} {
		files := map[string]string{}
		var want []string
		for at := range 70 {
			name, line := fmt.Sprintf("%02d", at), strings.Repeat("-", at)+word.written+strings.Repeat("-", at%3*20)
			files[name] = word.nearly + "\n" + line
			want = append(want, name+":2: "+line)
		}
		m := newModel(t, files)
		m.gets("files", args{"action": "search", "query": word.query}, strings.Join(want, "\n"))
		m.gets("files", args{"action": "search", "regex": word.written}, strings.Join(want, "\n"))
		m.gets("files", args{"action": "search", "regex": word.query}, "Nothing matches.")
	}
}

func TestARegularExpressionWithMoreStatesThanAreKeptStillMatches(t *testing.T) {
	t.Parallel()
	var noise strings.Builder
	for i := range 1 << 13 {
		fmt.Fprintf(&noise, "%b", i)
	}
	m := newModel(t, map[string]string{"bits": noise.String() + "\n1000000000000002", "near": "100000000000002"})
	m.gets("files", args{"action": "search", "regex": "[13][01]{14}[24]"}, "bits:2: 1000000000000002")
}

func TestASearchThatAlsoMatchesTheMaskTellsNothingOfTheSecret(t *testing.T) {
	t.Parallel()
	m := newModel(t, map[string]string{"notes.txt": "use " + token + " here"})
	for _, form := range []args{{"query": "redacted|%s"}, {"regex": `use \[|%s`}, {"regex": `use \B|%s`}} {
		var answers []string
		for _, guess := range []string{token[:8], "ghp_none"} {
			input := args{"action": "search"}
			for key, value := range form {
				input[key] = fmt.Sprintf(value.(string), guess)
			}
			answer, _ := m.call("files", input)
			answers = append(answers, answer)
		}
		if answers[0] != answers[1] {
			t.Errorf("%v tells a right guess from a wrong one: %q", form, answers)
		}
	}
	m.gets("files", args{"action": "search", "regex": "^use .*"}, "notes.txt:1: use [redacted] here")
}

// copySources fills dir with Go's own source and this project's dependencies, over again until it has enough files.
func copySources(b *testing.B, dir string, wanted int) {
	root := strings.TrimSpace(string(check.Must(exec.Command("go", "env", "GOROOT").Output())))
	modules := check.Must(exec.Command("go", "list", "-m", "-f", "{{if not .Main}}{{.Dir}}{{end}}", "all").Output())
	sources := strings.FieldsFunc(root+"\n"+string(modules), func(r rune) bool { return r == '\n' })
	for i, files := 0, 0; files < wanted; i++ {
		source := sources[i%len(sources)]
		check.NoError(b, fs.WalkDir(os.DirFS(source), ".", func(path string, entry fs.DirEntry, err error) error {
			target := filepath.Join(dir, fmt.Sprint(i), path)
			switch {
			case err != nil:
				return err
			case files == wanted:
				return fs.SkipAll
			case entry.IsDir():
				return os.MkdirAll(target, 0o700)
			case !entry.Type().IsRegular():
				return nil
			}
			files++
			return os.WriteFile(target, check.Must(os.ReadFile(filepath.Join(source, path))), 0o600)
		}))
	}
	// Otherwise the first search runs beside the kernel writing those files out.
	check.NoError(b, exec.Command("sync").Run())
}

func BenchmarkTableSearch(b *testing.B) {
	const ripgrep = "../../../.tools/ripgrep/bin/rg" // scripts/tools/ripgrep.sh installs it.
	m := newModel(b, nil)
	folder := m.run.Profile.Folder
	copySources(b, folder, 50_000)
	options := policy.LoadOptions{Home: home.Home{Dir: m.run.Home}, Folder: folder, Mode: api.ModeYolo}
	m.run.Hidden = check.Must(policy.Load(options)).Hides
	for _, search := range []struct{ name, field, value, flags string }{
		{"literal", "query", "ErrHandlerTimeout", "-Fi"},
		{"regular expression", "regex", `func \w+Shutdown\w*\(`, "-s"},
		{"regular expression with no literal", "regex", `[g-z]{36}`, "-s"},
	} {
		b.Run(search.name, func(b *testing.B) {
			ours := func() {
				answer, ok := m.call("files", args{"action": "search", search.field: search.value})
				if !ok || strings.Contains(answer, "Nothing matches") || nextPage.MatchString(answer) {
					b.Fatalf("the search must find something, and not end early with a full page: %s", answer)
				}
			}
			theirs := func() {
				check.Must(exec.Command(ripgrep, "--no-config", "-uun", search.flags, search.value, folder).Output())
			}
			for b.Loop() {
				var took, baseline []time.Duration
				for range 11 { // Whichever reads the new files first is slowed by that, so the medians are compared.
					took, baseline = append(took, table.Time(ours)), append(baseline, table.Time(theirs))
				}
				floor := table.Middle(baseline).Seconds()
				table.Add(b, table.Row{
					Measure: "Search 50,000 source files, read-only: " + search.name, Unit: table.Seconds,
					Value: table.Middle(took).Seconds(), Target: 1.25 * floor, Floor: floor, FloorIs: "ripgrep",
				})
			}
		})
	}
}
