//go:build agents && linux

package worker_test

import (
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"testing"
	"time"

	"github.com/errand-relay/errand/cli/agent/agenttest"
	"github.com/errand-relay/errand/cli/home"
	"github.com/errand-relay/errand/cli/system/sandbox"
	"github.com/errand-relay/errand/infra/test/check"
	"github.com/errand-relay/errand/scripts/bench/table"
	"github.com/errand-relay/errand/shared/api"
)

func runProgram(b *testing.B, dir string, env []string, args ...string) {
	command := exec.Command(args[0], args[1:]...)
	command.Dir, command.Env = dir, env
	if output, err := command.CombinedOutput(); err != nil {
		b.Fatalf("%q: %v\n%s", args, err, output)
	}
}

// stamped returns a step that also notes when the model is asked for it.
func stamped[R any](step func(agenttest.Program) R, at chan<- time.Time) func(agenttest.Program) R {
	return func(p agenttest.Program) R {
		at <- time.Now()
		return step(p)
	}
}

// timeTenCalls returns how long ten shell calls take, after one that sets the sandbox up. It fails unless they ran.
func timeTenCalls(b *testing.B, model *agenttest.Model, run func()) time.Duration {
	stamps, seed := make(chan time.Time, 2), time.Now().UnixMicro()
	steps := []agenttest.Step{agenttest.Shell("pwd")}
	for i := range 10 {
		steps = append(steps, agenttest.Shell(fmt.Sprintf("printf %%s-%%s %d %d", seed, i)))
	}
	steps[1] = stamped(steps[1], stamps)
	model.Script(append(steps, stamped(agenttest.Say("Done."), stamps))...)
	run()
	if !model.Saw(fmt.Sprint(seed, "-9")) {
		b.Fatal("the commands did not run")
	}
	began := <-stamps
	return (<-stamps).Sub(began)
}

// presetSandbox returns the flags that turn on an agent's sandbox as it comes. Commands can then read the owner's keys,
// and under Codex they have no network, not even a loopback of their own.
func presetSandbox(program agenttest.Program) []string {
	if program == agenttest.Codex {
		return []string{"exec", "--skip-git-repo-check", "--sandbox", "workspace-write"}
	}
	return []string{"-p", "--settings", `{"sandbox":{"enabled":true,"failIfUnavailable":true}}`}
}

// confiningSandbox returns the flags with which an owner would give an agent's commands the reach of a run in folder.
func confiningSandbox(b *testing.B, rig *agenttest.Installation, folder string) []string {
	reach := &sandbox.Reach{}
	reach.AllowWrite(folder, b.TempDir(), b.TempDir(), b.TempDir()) // The others are for outputs, scratch and caches.
	reach.AllowRead(b.TempDir(), b.TempDir())                       // These are for inputs, and for Errand's own files.
	reach.AllowSoftware(rig.Home, filepath.Dir(rig.Path), nil)
	if rig.Program == agenttest.Codex {
		files := `":minimal"="read"`
		for access, paths := range map[string][]string{"read": reach.Read, "write": reach.Write, "deny": reach.Hidden} {
			for _, path := range paths {
				files += fmt.Sprintf(",%q=%q", path, access)
			}
		}
		return []string{
			"exec", "--skip-git-repo-check", "-c", `default_permissions="own"`, "-c", "features.network_proxy=true",
			"-c", "permissions.own={filesystem={" + files + "},network={enabled=true}}",
		}
	}
	files := check.Must(json.Marshal(map[string][]string{
		"denyRead": append(sandbox.PrivateFolders(), reach.Hidden...), "allowRead": append(reach.Read, reach.Write...),
		"allowWrite": reach.Write,
	}))
	return []string{
		"-p", "--settings", `{"sandbox":{"enabled":true,"failIfUnavailable":true,"filesystem":` + string(files) + `}}`,
	}
}

func BenchmarkTableSandboxedCalls(b *testing.B) {
	for _, program := range []agenttest.Program{agenttest.Claude, agenttest.Codex} {
		b.Run(string(program), func(b *testing.B) {
			rig, team := agenttest.New(b, program), newWorkerTeam(b)
			// Claude Code looks at every folder above its own for each command. So this one lies where ~/src/project
			// would, beside Errand's home, and a run's copy is two levels deeper, as it is on a real computer.
			folder := filepath.Join(filepath.Dir(team.Owner.Home.Dir), "src", "project")
			check.NoError(b, os.MkdirAll(folder, 0o700))
			team.config.Env = rig.Env
			team.addAgent(home.Agent{Name: "shell", Kind: api.Kind(program)})
			team.startWorker()
			alone := func(flags []string) time.Duration {
				return timeTenCalls(b, rig.Model, func() {
					runProgram(b, folder, rig.Env, slices.Concat([]string{rig.Path}, flags, []string{"Go"})...)
				})
			}
			for b.Loop() {
				var preset, confined, through []time.Duration
				for range 7 {
					preset = append(preset, alone(presetSandbox(program)))
					confined = append(confined, alone(confiningSandbox(b, rig, folder)))
					through = append(through, timeTenCalls(b, rig.Model, func() {
						team.expectReply(team.approvedAction("Go"), "Done.")
					}))
				}
				measure, took := "Ten sandboxed shell calls through Errand, "+string(program), table.Ms(table.Middle(through))
				floor := table.Ms(table.Middle(confined))
				table.Add(b, table.Row{
					Measure: measure, Unit: table.Milliseconds, Value: took, Target: 1.15 * floor,
					Floor: floor, FloorIs: "the agent alone, with its own sandbox set to the same reach",
				})
				table.Add(b, table.Row{
					Measure: measure + ", beside the preset sandbox", Unit: table.Milliseconds, Value: took,
					Floor: table.Ms(table.Middle(preset)), FloorIs: "the agent alone, with a sandbox that can read the home folder",
				})
			}
		})
	}
}

func BenchmarkTableSandboxWrapper(b *testing.B) {
	rig, folder := agenttest.New(b, agenttest.Gemini), b.TempDir()
	bin, tools := filepath.Dir(rig.Path), agenttest.Tools(b)
	ripgrep := check.Must(filepath.Glob(tools + "/agents/node_modules/@openai/codex-*/vendor/*/codex-path/rg"))
	check.NoError(b, os.Symlink(ripgrep[0], filepath.Join(bin, "rg"))) // srt needs it
	reach := &sandbox.Reach{Proxy: sandbox.NewProxy(b.Context(), nil, nil)}
	reach.AllowWrite(folder)
	reach.AllowSoftware(rig.Home, bin, nil)
	bash := filepath.Join(bin, "bash")
	wrapped := check.Must(reach.Wrap([]string{bash, "-c", "true"}, rig.Env))
	median := func(args ...string) float64 {
		return table.Ms(table.Median(21, func() { runProgram(b, folder, rig.Env, args...) }))
	}
	for b.Loop() {
		bare := median(bash, "-c", "true")
		srt := median(filepath.Join(tools, "srt/node_modules/.bin/srt"), "-c", "true") - bare
		table.Add(b, table.Row{
			Measure: "What Errand's bubblewrap wrapper adds to a command", Unit: table.Milliseconds,
			Value: median(wrapped...) - bare, Target: srt / 10, Floor: srt, FloorIs: "what srt adds",
		})
	}
}
