package main

import (
	"crypto/sha256"
	"fmt"
	"math"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/errand-relay/errand/infra/local"
	"github.com/errand-relay/errand/infra/test/check"
	"github.com/errand-relay/errand/infra/test/cost"
	"github.com/errand-relay/errand/infra/test/cost/meter"
	"github.com/errand-relay/errand/infra/test/delays"
	"github.com/errand-relay/errand/infra/test/relaytest"
	"github.com/errand-relay/errand/scripts/bench/table"
	"github.com/errand-relay/errand/shared/account"
	"github.com/errand-relay/errand/shared/api"
	"github.com/errand-relay/errand/shared/chunk"
	"github.com/errand-relay/errand/shared/cloud"
	"github.com/errand-relay/errand/shared/request"
	"github.com/errand-relay/errand/shared/request/attachment"
	"github.com/errand-relay/errand/shared/request/ledger"
	"github.com/errand-relay/errand/shared/store"
	"github.com/errand-relay/errand/shared/text/search"
)

const (
	searchedRequests = 10_000
	// The rare word is in one reply in every rareEvery, starting with the oldest.
	rareWord, rareEvery = "invoice", 2_000
)

// plantedWord is taken out of the corpus, so that it occurs only where the benchmark puts it.
var plantedWord = regexp.MustCompile("(?i)" + rareWord)

// typedTerms has some of every kind of term that people search for. The texts have some of them, and lack others.
var typedTerms = []string{
	"2.0.1", "v1.21", "10.0.0.1", "2026-03-01", "4711", "8443", "97", "#512", "PAY-1234", "CVE-2024-3094", "3f9c2ab",
	"req_mfrggzdfmztwq2lknnwg23tpoa", "iam", "ecs", "rds", "crm", "ocr", "qa", "k8s", "c++", "c#", "*.rs", ".env", "-rf",
	"--force", "src/main.ts", "billing/limits.go", "rust", "cart", "redis", "refund", "migrations", "getUserById",
	"Müller", "повтор", "发票", "リトライ", "재시도", "flaky test", "slow login page", `"out of memory"`,
	"payroll", "contention", "helm", "jwk", "sso", "k9", "1.2.3", `"error the"`, `"request file"`, `"not with"`,
	`"a they"`, `"or then"`, "f(x)", "a[i]", ";;", `"} ]"`,
}

// corpus cuts texts out of real prose and code: this repository's manual, and Go's HTTP packages.
type corpus struct {
	prose, code string
	random      *rand.Rand
}

func newCorpus(b *testing.B) corpus {
	read := func(pattern string) string {
		var all strings.Builder
		for _, path := range check.Must(filepath.Glob(pattern)) {
			all.Write(check.Must(os.ReadFile(path)))
		}
		if all.Len() == 0 {
			b.Fatalf("no text in %s", pattern)
		}
		return plantedWord.ReplaceAllString(all.String(), " ")
	}
	goroot := strings.TrimSpace(string(check.Must(exec.Command("go", "env", "GOROOT").Output())))
	return corpus{
		prose: read("../../docs/*/*.md"), code: read(filepath.Join(goroot, "src/net/http/*.go")),
		random: rand.New(rand.NewPCG(1, 2)),
	}
}

// text returns a text of two parts prose to one of code. Its length is log-normal, except that one in 200 is between a
// quarter of longest and all of it.
func (c corpus) text(median, longest int) string {
	size := min(int(float64(median)*math.Exp(c.random.NormFloat64())), longest) + 20
	if c.random.IntN(200) == 0 {
		size = longest/4 + c.random.IntN(longest*3/4)
	}
	cut := func(from string, n int) string {
		n = min(n, len(from)-1)
		start := c.random.IntN(len(from) - n)
		return strings.ToValidUTF8(from[start:start+n], "")
	}
	return cut(c.prose, size*2/3) + "\n" + cut(c.code, size/3)
}

// storeAnswered stores a request that has been answered. Every fifth reply has two files. It returns the request's
// text, its reply and its files' names.
func storeAnswered(b *testing.B, r *relaytest.Relay, p pair, texts corpus, n int) []string {
	ctx, id := b.Context(), api.NewID[api.RequestID]("req")
	question, reply := texts.text(500, 60<<10), texts.text(2<<10, 250<<10)
	if n%rareEvery == 0 {
		reply += "\nSee the " + rareWord + "."
	}
	change := attachment.Change{Request: id, Uploader: p.owner.ID}
	var names []string
	if n%5 == 0 {
		names = []string{fmt.Sprintf("report-%d.md", n), "results/summary.csv"}
		change.Add = storeUpload(b, r, p.owner, names...)
	}
	check.NoError(b, r.Relay.Store.Do(ctx, func(tx *store.Tx) error {
		return check.ErrorOf(r.Relay.Ledger.Create(tx, account.Caller{}, &request.Proposal{
			ID: id, Asker: p.asker.Person, Owner: p.owner.Person, Access: api.ReadOnly, Created: tx.Now, Text: question,
		}))
	}))
	check.NoError(b, r.Relay.Store.Do(ctx, func(tx *store.Tx) error {
		e := ledger.Open(tx, id)
		files := check.Must(r.Relay.Files.Publish(tx, request.Files{}, change))
		check.NoError(b, e.Draft(e.Version, e.Digest, reply, files))
		check.NoError(b, e.Decide(api.Decision{Decision: api.Approve, Version: e.Version, Digest: e.Digest}, api.ViaWeb,
			tx.Now))
		r.Relay.Ledger.Save(tx, e, account.Caller{})
		return nil
	}))
	return append(names, question, reply)
}

// storeUpload stores files of one byte through the operator's ports, which have no modelled delays.
func storeUpload(b *testing.B, r *relaytest.Relay, owner *relaytest.Person, names ...string) api.UploadID {
	ctx, files := b.Context(), r.Relay.Files
	token := check.Must(account.ParseToken(string(check.Must(owner.Home.Connection("")).Credential), api.ViaDevice))
	var announced api.NewUpload
	var finish api.Finish
	for _, name := range names {
		announced.Files = append(announced.Files, api.NewFile{Name: name, Size: 1})
		finish.SHA256 = append(finish.SHA256, fmt.Sprintf("%x", sha256.Sum256([]byte(name))))
	}
	id := check.Must(files.Begin(ctx, token, announced, "")).ID
	for i := range names {
		check.NoError(b, r.Ports.Blob.Write(ctx, fmt.Sprintf("files/%s/%d/0", id, i), make([]byte, chunk.SealedSize(1, 0))))
	}
	return check.Must(files.Finish(ctx, token, id, finish)).ID
}

func BenchmarkTableSearch(b *testing.B) {
	const page, rounds = 30, 5
	var m meter.Meter
	r := relaytest.Start(b, relaytest.On(local.Scratch(b.TempDir())), relaytest.Unlimited, m.Attach,
		relaytest.Modelled(new(delays.Model)))
	addSearchTexts(b, r, &m) // The schedule will not now start that by itself in the middle of a measurement.
	p, texts := pair{r.Add("asker"), r.Add("owner")}, newCorpus(b)
	var stored [][]string
	for n := range searchedRequests {
		stored = append(stored, storeAnswered(b, r, p, texts, n))
	}
	r.Drain()
	// run goes on until it has a full page or has seen every request, and returns the time and the cost in cents.
	run := func(words string, want int) (time.Duration, float64) {
		time.Sleep(time.Second) // The partition earns back its read units, as it would between a person's searches.
		m.Take()
		found := 0
		took := table.Time(func() {
			for after, more := "", true; more; {
				results := check.Must(p.asker.Client.SearchRequests(b.Context(), api.Search{Words: words}, after, page))
				found += len(results.Items)
				after, more = results.Next, results.StoppedEarly
			}
		})
		if found != want {
			b.Fatalf("%q found %d requests, want %d", words, found, want)
		}
		dollars, _ := m.Take().Used.Dollars()
		return took, 100 * dollars
	}
	measure := func(kind, words string, want int) {
		var times []time.Duration
		var cents float64
		for range rounds {
			took, spent := run(words, want)
			times, cents = append(times, took), cents+spent/rounds
		}
		addSearchRows(b, kind, table.Middle(times), cents)
	}
	measureWorst := func(kind string, terms ...string) {
		var slowest time.Duration
		var dearest float64
		for _, words := range terms {
			took, cents := run(words, countMatches(stored, words, page))
			slowest, dearest = max(slowest, took), max(dearest, cents)
		}
		addSearchRows(b, kind, slowest, dearest)
	}
	for b.Loop() {
		measure("a rare word", rareWord, searchedRequests/rareEvery)
		measure("a common word", "error", page)
		measureWorst(fmt.Sprintf("the worst of %d terms of many kinds", len(typedTerms)), typedTerms...)

		r.DropSearchTexts()
		measure("a rare word, in the first minutes after an upgrade", rareWord, searchedRequests/rareEvery)
		addSearchTexts(b, r, &m)
		measure("a rare word, after an upgrade has added search texts", rareWord, searchedRequests/rareEvery)
	}
}

// countMatches returns how many of the stored requests match, up to limit.
func countMatches(stored [][]string, words string, limit int) (n int) {
	q := search.Parse(words)
	for _, texts := range stored {
		if n < limit && q.Matches(texts...) {
			n++
		}
	}
	return n
}

func addSearchRows(b *testing.B, kind string, took time.Duration, cents float64) {
	name := "Search of 10,000 requests for " + kind
	table.Add(b, table.Row{Measure: name + ", modelled", Unit: table.Seconds, Value: took.Seconds(), Target: 1})
	table.Add(b, table.Row{Measure: name + ": AWS cost, computed", Unit: table.Cents, Value: cents, Target: 0.1})
}

// addSearchTexts has the relay do what it does after an upgrade, and waits until it has stopped writing.
func addSearchTexts(b *testing.B, r *relaytest.Relay, m *meter.Meter) {
	r.Commit(func(tx *store.Tx) { store.DeleteRow(tx, cloud.Key{Partition: "search", Sort: "upgrade"}) })
	check.NoError(b, r.RunSchedules())
	for m.Take().Used[cost.Writes] > 0 {
		time.Sleep(5 * time.Second)
	}
}
