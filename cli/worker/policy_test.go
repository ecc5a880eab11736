//go:build unix

package worker_test

import (
	"context"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/errand-relay/errand/cli/agent"
	"github.com/errand-relay/errand/cli/client"
	"github.com/errand-relay/errand/cli/home"
	"github.com/errand-relay/errand/cli/policy"
	"github.com/errand-relay/errand/cli/worker"
	"github.com/errand-relay/errand/infra/test/check"
	"github.com/errand-relay/errand/infra/test/relaytest"
	"github.com/errand-relay/errand/shared/api"
)

// withPolicyProbe replaces the default agent with one that asks permission for each line of its request as a shell
// command. It runs none of them, and replies with the answers. Lines that start with & are asked concurrently.
func (team *workerTeam) withPolicyProbe(mode api.Mode) *workerTeam {
	team.folder = team.addAgent(home.Agent{
		Name: "shell", Kind: api.KindACP, Command: []string{"true"}, Mode: mode, InPlace: true, NoSandbox: true,
	})
	team.config.UseAdapter(adapterFunc(func(ctx context.Context, run agent.Run) (agent.Reply, error) {
		var answers []string
		var later []chan string
		for line := range strings.SplitSeq(run.Text, "\n") {
			command, together := strings.CutPrefix(line, "&")
			answer := make(chan string, 1)
			go func() {
				p := run.Host.Permit(ctx, agent.ToolCall{Name: "Bash", Tool: agent.ToolShell, Targets: []string{command}})
				answer <- map[bool]string{true: "yes", false: "no: " + p.Reason}[p.Allow]
			}()
			if together {
				later = append(later, answer)
			} else {
				answers = append(answers, <-answer)
			}
		}
		for _, answer := range later {
			answers = append(answers, <-answer)
		}
		return agent.Reply{Text: strings.Join(answers, "\n")}, nil
	}))
	return team
}

func (team *workerTeam) openPrompts() []api.Prompt {
	team.T.Helper()
	page, err := client.Fetch[api.Page[api.Prompt]](team.T.Context(), team.Owner.Browser.Client,
		client.Call{Method: http.MethodGet, Path: "/v1/prompts"})
	check.NoError(team.T, err)
	return page.Items
}

// nextPrompt waits for the worker to ask, and returns the newest prompt as the browser sees it.
func (team *workerTeam) nextPrompt() api.Prompt {
	team.T.Helper()
	team.awaitEvent(worker.EventAsking)
	open := team.openPrompts()
	return open[len(open)-1]
}

func (team *workerTeam) answer(p api.Prompt, choice api.PromptChoice, note string) {
	team.T.Helper()
	check.NoError(team.T, team.Owner.Browser.Do(team.T.Context(), client.Call{
		Method: http.MethodPost, Path: "/v1/prompts/" + string(p.ID) + "/answer",
		Body: api.PromptAnswer{Choice: choice, Digest: p.Digest, Note: note},
	}, &api.Prompt{}))
}

const denied = "no: the owner's policy denies it: "

func TestDenyHoldsInEveryModeAndWithDontAsk(t *testing.T) {
	t.Parallel()
	for _, mode := range policy.Modes() {
		t.Run(string(mode), func(t *testing.T) {
			t.Parallel()
			team := newWorkerTeam(t).withPolicyProbe(mode)
			check.NoError(t, home.WriteFile(team.Owner.Home.Path(policy.FileName), []byte(`{"shell": {"terraform *": "deny"}}`)))
			check.NoError(t, home.WriteFile(filepath.Join(team.folder, ".errand", policy.FileName),
				[]byte(`{"shell": {"terraform plan": "allow"}, "read": {".env": "allow"}}`)))
			team.startWorker()
			id := team.Asker.Ask("owner", "cat .env\nterraform plan\ncat /etc/hosts", api.Action).ID
			team.Owner.DecideWith(id, api.Decision{Decision: api.Approve, DontAsk: true})
			seen := team.Asker.Await(id, api.Completed)
			if strings.Count(seen.Reply, denied) != 2 || !strings.HasSuffix(seen.Reply, "\nyes") {
				t.Errorf("the answers are %q", seen.Reply)
			}
			for _, told := range []api.Request{seen, team.Owner.See(id)} {
				if !strings.Contains(asJSON(told.Notices), "denied 2 tool calls, so the result may be incomplete") {
					t.Errorf("the notices are %q", told.Notices)
				}
			}
		})
	}
}

func TestEveryCommandOfALineIsJudgedWhereOnlyTheFirstIsAllowed(t *testing.T) {
	t.Parallel()
	team := newWorkerTeam(t).withPolicyProbe(api.ModeStrict)
	check.NoError(t, home.WriteFile(team.Owner.Home.Path(policy.FileName),
		[]byte("\ufeff{\r\n// mine\r\n\"shell\": {\"cd *\": \"allow\",},}")))
	team.startWorker()
	id := team.approvedAction("cd x\ncd x && python3 y.py\ncd x && python3 y.py")
	p := team.nextPrompt()
	if p.Call.Text != "cd x && python3 y.py" {
		t.Errorf("the prompt shows %+v", p.Call)
	}
	team.answer(p, api.Reject, " use make ")
	rejected := "\nno: the owner rejected it, and says: use make"
	team.expectReply(id, "yes"+rejected+rejected) // The repeated call is rejected without a second prompt.
}

func TestMalformedPolicyStopsRunsWithItsLineAndColumn(t *testing.T) {
	t.Parallel()
	team := newWorkerTeam(t)
	check.NoError(t, home.WriteFile(team.Owner.Home.Path(policy.FileName), []byte("{\n  \"shell\": nope\n}")))
	team.startWorker()
	team.expectFailure(team.approvedAction("echo ran > ran"), "line 2, column 12")
	if team.read("ran") != "" {
		t.Error("it ran")
	}
}

func TestThreePromptsAreOpenAtOnceAndTheOwnerAnswersTheSecond(t *testing.T) {
	t.Parallel()
	team := newWorkerTeam(t, relaytest.Providers).withPolicyProbe(api.ModeDefault)
	team.startWorker()
	id := team.approvedAction("&git push -f one\n&git push -f two\n&git push -f three")
	first := team.Owner.AwaitCard("push -f one", "Allow once")
	second := team.Owner.AwaitMessage(api.ViaSMS, "push -f two", "Bash")
	third := team.Owner.AwaitMessage(api.ViaEmail, "push -f three", "Bash")

	team.Owner.Text("yes " + relaytest.Code(second))
	team.Owner.AwaitMessage(api.ViaSMS, "allowed it once")
	open := team.openPrompts()
	if len(open) != 2 || strings.Contains(asJSON(open), "two") || !team.Asker.See(id).Prompting {
		t.Fatalf("still open: %+v", open)
	}
	team.Owner.Text("no " + relaytest.Code(second))
	team.Owner.AwaitMessage(api.ViaSMS, "can no longer be answered")
	team.Owner.Mail(third.ReplyTo, "Approve")
	team.Owner.Click(first, "Reject")
	team.expectReply(id, "no: the owner rejected it\nyes\nyes")
	if card := team.Owner.AwaitCard("push -f two", "allowed it once"); len(card.Buttons) > 1 {
		t.Errorf("the answered card still has %+v", card.Buttons)
	}
}

func TestAnswersLastOnceForTheRunOrAlwaysForThatAsker(t *testing.T) {
	t.Parallel()
	team := newWorkerTeam(t).withPolicyProbe(api.ModeDefault)
	team.startWorker()
	const push = "git push -f origin topic"
	id := team.approvedAction(push + "\n" + push + "\n" + push)
	team.answer(team.nextPrompt(), api.AllowOnce, "")
	team.answer(team.nextPrompt(), api.AllowForRun, "")
	team.expectReply(id, "yes\nyes\nyes")

	id = team.approvedAction(push)
	p := team.nextPrompt()
	team.answer(p, api.AllowAlways, "")
	team.expectReply(id, "yes")
	saved, err := policy.ListSaved(team.Owner.Home)
	if err != nil || len(saved) != 1 || !slices.Equal(p.Call.Rules, []string{saved[0].String()}) {
		t.Errorf("shown %q, saved %+v (%v)", p.Call.Rules, saved, err)
	}
	team.expectReply(team.approvedAction(push), "yes")

	team.approve(team.Add("other"), api.Ask{To: "owner", Text: push + "\nls ~", Access: api.Action})
	team.answer(team.nextPrompt(), api.AllowOnce, "")
	if p := team.nextPrompt(); slices.Contains(p.Choices, api.AllowAlways) {
		t.Errorf("always is offered for the home folder: %+v", p.Call)
	}
}

func TestMaskedPromptIsAllowedOnlyOnThePage(t *testing.T) {
	t.Parallel()
	team := newWorkerTeam(t, relaytest.Providers).withPolicyProbe(api.ModeStrict)
	team.config.Env = append(team.config.Env, "DEPLOY_TOKEN="+ownSecret)
	team.config.UseAdapter(adapterFunc(func(ctx context.Context, run agent.Run) (agent.Reply, error) {
		input := fmt.Appendf(nil, `{"file_path": "deploy.sh", "content": "login %s\nmode: fake", "mode": 7}`, ownSecret)
		call := agent.ToolCall{Name: "Write", Tool: agent.ToolWrite, Targets: []string{"deploy.sh"}, Input: input}
		return agent.Reply{Text: fmt.Sprint(run.Host.Permit(ctx, call).Allow)}, nil
	}))
	team.startWorker()
	id := team.approvedAction("Deploy")
	p, text := team.nextPrompt(), team.Owner.AwaitMessage(api.ViaSMS, "deploy.sh")
	want := "deploy.sh\ncontent: login [redacted]\n  mode: fake\nmode: 7"
	if p.Call.Text != want || strings.Contains(text.Text, "APPROVE") || !strings.Contains(text.Text, p.URL) {
		t.Errorf("the page shows %q, and the text %q", p.Call.Text, text.Text)
	}
	team.Owner.Text("APPROVE " + relaytest.Code(text))
	team.Owner.AwaitMessage(api.ViaSMS, "nothing was decided")
	team.answer(p, api.AllowOnce, "")
	team.expectReply(id, "true")
}

func TestPromptFailsClosed(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		lease    time.Duration
		sabotage func(*workerTeam)
		want     string
	}{
		"unanswered": {time.Minute, func(team *workerTeam) {
			team.config.UsePromptLifetime(time.Second)
		}, "did not answer in time"},
		"the relay is out of reach": {2 * time.Second, func(team *workerTeam) {
			team.network.on("prompts", func(func() (*http.Response, error)) (*http.Response, error) {
				team.network.on("renew", cut)
				return nil, errCut
			})
		}, "relay cannot be reached"},
		"an answer about another call": {time.Minute, func(team *workerTeam) {
			team.network.onAnswer("prompts", editJSON(func(p *api.Prompt) {
				p.State, p.Choice, p.Call.Fingerprint = api.PromptAllowed, api.AllowOnce, "x"
			}))
		}, "another call"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			team := newWorkerTeam(t, relaytest.Lease(c.lease)).withPolicyProbe(api.ModeDefault)
			c.sabotage(team)
			team.startWorker()
			reply := team.Asker.Await(team.approvedAction("git push -f"), api.Completed).Reply
			if !strings.HasPrefix(reply, "no: ") || !strings.Contains(reply, c.want) {
				t.Errorf("the answer is %q", reply)
			}
		})
	}
}

func TestCallIsJudgedAgainAfterTheWait(t *testing.T) {
	t.Parallel()
	team := newWorkerTeam(t).withPolicyProbe(api.ModeStrict)
	team.startWorker()
	id := team.approvedAction("cat notes")
	p := team.nextPrompt()
	check.NoError(t, os.Symlink(".env", filepath.Join(team.folder, "notes")))
	team.answer(p, api.AllowOnce, "")
	if reply := team.Asker.Await(id, api.Completed).Reply; !strings.HasPrefix(reply, denied) {
		t.Errorf("the answer is %q", reply)
	}
}

func TestCancellingWithdrawsThePromptsCard(t *testing.T) {
	t.Parallel()
	team := newWorkerTeam(t, relaytest.Providers).withPolicyProbe(api.ModeDefault)
	team.startWorker()
	id := team.approvedAction("git push -f")
	team.Owner.AwaitCard("Allow for this run", `allow shell "git push -f"`)
	_, err := team.Asker.Client.Cancel(t.Context(), id)
	check.NoError(t, err)
	team.Owner.AwaitCard("git push -f", "stopped waiting")
	team.Asker.Await(id, api.Cancelled)
}

func TestOwnerApprovesWithDontAskFromTheCard(t *testing.T) {
	t.Parallel()
	team := newWorkerTeam(t, relaytest.Providers).withPolicyProbe(api.ModeDefault)
	team.startWorker()
	id := team.Asker.Ask("owner", "git push -f", api.Action).ID
	team.Owner.Click(team.Owner.AwaitCard("It asks again before"), "Approve, don't ask")
	team.expectReply(id, "yes")
}

func TestReadOnlyRunOnAStandingApprovalAsksNothingAndKeepsTheDenies(t *testing.T) {
	t.Parallel()
	team := newWorkerTeam(t, relaytest.Providers)
	team.folder = team.addAgent(home.Agent{Name: "search", Kind: api.KindFiles})
	for _, name := range []string{"launch.md", "launch.sqlite"} {
		check.NoError(t, home.WriteFile(filepath.Join(team.folder, name), []byte("launch")))
	}
	check.NoError(t,
		home.WriteFile(team.Owner.Home.Path(policy.FileName), []byte(`{"read": {"*.sqlite": "deny", "*.md": "ask"}}`)))
	team.startWorker()
	agents, err := team.Owner.Client.Agents(t.Context())
	check.NoError(t, err)
	check.NoError(t,
		team.Owner.Browser.Do(t.Context(), client.Call{Method: http.MethodPost, Path: "/v1/standing", Body: api.NewStanding{
			Person: "asker", Agent: "search", Profile: agents[1].Profile, Until: time.Now().Add(time.Hour),
		}}, &api.Standing{}))
	team.Owner.AwaitMessage(api.ViaEmail, "@asker can now make read-only requests")

	seen := team.Asker.Await(team.Asker.Ask("owner/search", "launch", api.ReadOnly).ID, api.Completed)
	if len(seen.Files) != 1 || strings.Contains(asJSON(seen), "sqlite") || len(seen.Notices) > 0 {
		t.Errorf("the asker got %+v", seen)
	}
	team.Owner.AwaitMessage(api.ViaEmail, string(seen.ID), "By your standing approval")
	team.Owner.AwaitCard("By your standing approval")
}
