package bill

import (
	"context"
	"errors"
	"fmt"
	"hash/crc32"
	"io"
	"math/rand/v2"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/errand-relay/errand/cli/agent"
	"github.com/errand-relay/errand/cli/client"
	"github.com/errand-relay/errand/cli/client/transfer"
	"github.com/errand-relay/errand/cli/home"
	"github.com/errand-relay/errand/cli/worker"
	"github.com/errand-relay/errand/infra/test/check"
	"github.com/errand-relay/errand/infra/test/relaytest"
	"github.com/errand-relay/errand/shared/api"
	"github.com/errand-relay/errand/shared/notify/destination"
	"github.com/errand-relay/errand/shared/provider/slack/fakeslack"
	"github.com/errand-relay/errand/shared/store"
)

// team is a group of people who each have a worker running, and who approve requests in Slack.
type team struct {
	t      *testing.T
	relay  *relaytest.Relay
	people []*relaytest.Person
	files  []string // the paths of the files that are attached to requests
	// prose is the manual's words. Requests and replies are cut from it, so that they compress as real ones do.
	prose string
}

// handlerTransport passes each HTTP request straight to a handler, without a network.
type handlerTransport struct{ http.Handler }

func (s handlerTransport) RoundTrip(r *http.Request) (*http.Response, error) {
	w := httptest.NewRecorder()
	s.ServeHTTP(w, r.Clone(r.Context()))
	return w.Result(), nil
}

func newTeam(t *testing.T, r *relaytest.Relay, w workload) *team {
	usual := http.DefaultTransport
	http.DefaultTransport = handlerTransport{r.Slack.Handler}
	t.Cleanup(func() { http.DefaultTransport = usual })

	tm, source := &team{t: t, relay: r, prose: readProse(t)}, t.TempDir()
	content := make([]byte, w.fileBytes)
	_, _ = rand.NewChaCha8([32]byte{}).Read(content) // it never fails
	for i := range filesEachWay {
		tm.files = append(tm.files, filepath.Join(source, fmt.Sprint("file", i)))
		check.NoError(t, os.WriteFile(tm.files[i], content, 0o600))
	}
	for i := range w.people {
		tm.people = append(tm.people, tm.join(fmt.Sprint("member", i)))
	}
	return tm
}

func readProse(t *testing.T) string {
	word := regexp.MustCompile(`[A-Za-z]+[,.]?`)
	var words []string
	for _, path := range check.Must(filepath.Glob("../../docs/using/*.md")) {
		words = append(words, word.FindAllString(string(check.Must(os.ReadFile(path))), -1)...)
	}
	if len(words) < replyBytes {
		t.Fatal("the manual was not found")
	}
	return strings.Join(words, " ")
}

// text returns size bytes of prose, from a place that depends on seed.
func (tm *team) text(seed string, size int) string {
	start := int(crc32.ChecksumIEEE([]byte(seed))) % (len(tm.prose) - size)
	return tm.prose[start : start+size]
}

func (tm *team) join(name string) *relaytest.Person {
	t, p := tm.t, tm.relay.Add(name)
	check.NoError(t, tm.relay.Relay.Store.Do(t.Context(), func(tx *store.Tx) error {
		destination.Disconnect(tx, p.ID, api.ViaSMS)
		destination.Disconnect(tx, p.ID, api.ViaEmail)
		return nil
	}))
	program, err := os.Executable() // the adapter never starts it
	check.NoError(t, err)
	check.NoError(t, p.Home.UpdateConnection(p.Connection.Name, func(c *home.Connection) error {
		c.PutAgent(home.Agent{Name: "helper", Kind: api.KindCommand, Folder: t.TempDir(), Command: []string{program}})
		return nil
	}))
	config := worker.Config{
		Home: p.Home, Env: []string{"HOME=" + t.TempDir()},
		Client: []client.Option{client.WithTransport(tm.relay.Transport())},
		Notify: func(e worker.Event) {
			if e.Event == worker.EventWarning || e.Event == worker.EventOffline {
				t.Errorf("%s's worker reports %+v", name, e)
			}
		},
	}
	config.UseAdapter(slowAgent{tm})
	var serving sync.WaitGroup
	serving.Go(func() {
		if err := worker.Serve(t.Context(), config); err != nil {
			t.Error(err)
		}
	})
	t.Cleanup(serving.Wait)
	return p
}

// slowAgent sleeps for the assumed length of a run, and returns the files that it was given.
type slowAgent struct{ *team }

func (slowAgent) EnforcesReadOnly() bool { return false }

func (a slowAgent) Run(_ context.Context, run agent.Run) (reply agent.Reply, _ error) {
	run.ReportUsage(api.AgentUsage{InputTokens: 400_000, CachedTokens: 300_000, OutputTokens: 8000, CostUSD: 0.75})
	time.Sleep(running)
	reply.Text = a.text(run.Text, replyBytes)
	given, err := os.ReadDir(run.Inputs)
	for _, file := range given {
		reply.Files = append(reply.Files, file.Name())
		err = errors.Join(err, os.Rename(filepath.Join(run.Inputs, file.Name()),
			filepath.Join(run.Profile.Folder, file.Name())))
	}
	return reply, err
}

// runRequest takes the nth request from start to finish, making the calls that the asker's CLI would.
func (tm *team) runRequest(ctx context.Context, n int) (err error) {
	asker, owner := tm.people[n%len(tm.people)], tm.people[(n+1)%len(tm.people)]
	title := fmt.Sprintf("Request %d. ", n)
	ask := api.Ask{To: owner.Handle, Access: api.Action, Text: title + tm.text(title, askBytes-len(title))}
	var sources []transfer.Source
	if n%withFilesEvery == 0 {
		for _, path := range tm.files {
			sources = append(sources, transfer.FromPath(path))
		}
	}
	if ask.Upload, err = transfer.Upload(ctx, asker.Client, sources, transfer.Options{}); err != nil {
		return err
	}
	request, err := asker.Client.Ask(ctx, ask, fmt.Sprint("key-of-request-", n))
	if err != nil {
		return err
	}
	var ownerDone sync.WaitGroup
	defer ownerDone.Wait()
	ctx, stop := context.WithTimeout(ctx, 2*(deciding+running))
	defer stop()
	ownerDone.Go(func() { tm.actAsOwner(ctx, owner, request.ID, title) })

	if request, err = asker.Client.Wait(ctx, request, func(api.Request) {}); err != nil || request.State != api.Completed {
		return fmt.Errorf("request %d is %s (%s): %w", n, request.State, request.Status, err)
	}
	if sources != nil {
		dir := tm.t.TempDir()
		saved, err := transfer.Download(ctx, asker.Client, request.ID, api.SideReply, dir, transfer.Options{})
		if err = errors.Join(err, os.RemoveAll(dir)); err != nil || len(saved) != len(sources) {
			return fmt.Errorf("request %d brought back %d files: %w", n, len(saved), err)
		}
	}
	_, err = asker.Client.Receipt(ctx, request.ID)
	time.Sleep(time.Second) // Let the owner's page show the final state.
	return err
}

// actAsOwner approves the request on its Slack card, and then keeps the request's page open.
func (tm *team) actAsOwner(ctx context.Context, owner *relaytest.Person, id api.RequestID, title string) {
	card, err := tm.relay.Slack.Sent.Wait(ctx, func(m fakeslack.Message) bool { return m.Shows(title) })
	if err != nil {
		tm.t.Errorf("no card shows %q", title)
		return
	}
	time.Sleep(deciding)
	owner.Click(card, "Approve")
	load := func(client.Wake) error {
		page, err := owner.Browser.HTTP.Get(tm.relay.URL + "/requests/" + string(id))
		if err != nil {
			return err
		}
		defer page.Body.Close()
		_, err = io.Copy(io.Discard, page.Body)
		if page.StatusCode != http.StatusOK {
			return errors.New(page.Status)
		}
		return err
	}
	if err = load(client.Wake{}); err == nil {
		err = owner.Browser.Watch(ctx, api.RequestTopic(id), load)
	}
	if ctx.Err() == nil {
		tm.t.Errorf("the page of %s: %v", id, err)
	}
}
