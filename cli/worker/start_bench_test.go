//go:build agents && linux

package worker_test

import (
	"testing"
	"time"

	"github.com/errand-relay/errand/cli/agent/agenttest"
	"github.com/errand-relay/errand/cli/home"
	"github.com/errand-relay/errand/cli/system/git/gittest"
	"github.com/errand-relay/errand/infra/test/relaytest"
	"github.com/errand-relay/errand/scripts/bench/table"
	"github.com/errand-relay/errand/shared/api"
)

// timeToFirstCall returns how long after run begins the model is first called.
func timeToFirstCall(model *agenttest.Model, run func()) time.Duration {
	called := make(chan time.Time, 1)
	model.Script(stamped(agenttest.Say("Done."), called))
	began := time.Now()
	run()
	return (<-called).Sub(began)
}

func BenchmarkTableApprovalToModel(b *testing.B) {
	const rounds = 5
	const decision, firstDecision = time.Second, 10 * time.Second // How long the owner takes to approve.
	checkout := gittest.NewLarge(b)
	for program, flags := range map[agenttest.Program][]string{
		agenttest.Claude: {"-p", "Go"}, agenttest.Codex: {"exec", "Go"},
	} {
		b.Run(string(program), func(b *testing.B) {
			rig, team := agenttest.New(b, program), newWorkerTeam(b)
			team.config.Env = rig.Env
			team.addAgent(home.Agent{Name: "shell", Kind: api.Kind(program), Folder: checkout.Dir})
			team.startWorker()
			runAgent := func(dir string) { runProgram(b, dir, rig.Env, append([]string{rig.Path}, flags...)...) }
			throughErrand := func(asker *relaytest.Person, deciding time.Duration) time.Duration {
				id := asker.Ask("owner", "Go", api.Action).ID
				time.Sleep(deciding)
				return timeToFirstCall(rig.Model, func() {
					team.Owner.Decide(id, api.Approve)
					asker.Await(id, api.Completed)
				})
			}
			byHand := func() {
				worktree := b.TempDir()
				checkout.Git("worktree", "add", "--quiet", "--detach", worktree)
				checkout.Shell("cp -a node_modules " + worktree)
				runAgent(worktree)
			}
			timeToFirstCall(rig.Model, func() { runAgent(checkout.Dir) }) // This loads the program from the disk.
			for b.Loop() {
				firstAtOnce, first := throughErrand(team.Add("hasty"), 0), throughErrand(team.Asker, firstDecision)
				var alone, through, manual []time.Duration
				for range rounds {
					through = append(through, throughErrand(team.Asker, decision))
					time.Sleep(decision) // The worker is still measuring the copy.
					alone = append(alone, timeToFirstCall(rig.Model, func() { runAgent(checkout.Dir) }))
				}
				for range 3 {
					manual = append(manual, timeToFirstCall(rig.Model, byHand))
				}
				add := func(what string, took time.Duration, times float64, floors []time.Duration, floorIs string) {
					floor := table.Ms(table.Middle(floors))
					table.Add(b, table.Row{
						Measure: "Approval to the model's first call, 35,000 files, " + string(program) + what,
						Unit:    table.Milliseconds, Value: table.Ms(took), Target: times * floor, Floor: floor, FloorIs: floorIs,
					})
				}
				const byHandIs = "a new worktree, copied dependencies and the agent"
				add("", table.Middle(through), 1.5, alone, "the agent alone")
				add(", beside isolating it by hand", table.Middle(through), 0.5, manual, byHandIs)
				add(", an asker's first action, approved after 10 s", first, 0.5, manual, byHandIs)
				add(", an asker's first action, approved at once", firstAtOnce, 0.5, manual, byHandIs)
			}
		})
	}
}
