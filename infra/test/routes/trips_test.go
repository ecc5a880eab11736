package routes_test

import (
	"cmp"
	"context"
	"fmt"
	"math"
	"net/http"
	"regexp"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/aws/aws-lambda-go/lambdacontext"

	"github.com/errand-relay/errand/cli/client"
	"github.com/errand-relay/errand/cli/home"
	"github.com/errand-relay/errand/infra"
	"github.com/errand-relay/errand/infra/test/relaytest"
	"github.com/errand-relay/errand/shared/api"
	"github.com/errand-relay/errand/shared/cloud"
	"github.com/errand-relay/errand/shared/store"
	"github.com/errand-relay/errand/shared/text/scrub"

	"github.com/errand-relay/errand/infra/test/check"
)

// maxTrips is how many table round trips, one after another, the calls on a request's main path may take.
const maxTrips = 3

// mainPath matches the calls that maxTrips applies to, by the names that the test gives them.
var mainPath = []*regexp.Regexp{
	regexp.MustCompile(`^POST /v1/requests `),                // ask
	regexp.MustCompile(`^POST /v1/requests/\$\w+/decision `), // decide
	regexp.MustCompile(`^POST /v1/work/claim `),              // claim
	regexp.MustCompile(`^POST /v1/work/\$\w+/start `),        // start
	regexp.MustCompile(`^POST /v1/work/\$\w+/result `),       // result
	regexp.MustCompile(`^GET /v1/requests/\$\w+$`),           // read a request
	regexp.MustCompile(`^ask (by handle|with files|under a standing approval)$`),
	regexp.MustCompile(`^follow up, naming nobody$`),
	regexp.MustCompile(`^(approve a request|share a reply|a result) with files$`),
	regexp.MustCompile(`^claim a follow-up$`),
	regexp.MustCompile(`^(make|take) an offer$`),
}

// holds are the delays added to each table call, one for each attempt. A delay gives parallel calls time to begin
// before the first one ends. Without it, a busy machine can make parallel calls look sequential, though never the
// reverse.
var holds = []time.Duration{0, 20 * time.Millisecond, 500 * time.Millisecond}

// measuredCall prepares a scenario, and returns the step whose round trips are counted.
type measuredCall func(*scenario) (step func())

func TestWarmCallMakesNoKMSCallAndTheMainPathAtMostThreeTableRoundTrips(t *testing.T) {
	t.Parallel()
	var meter tripMeter
	w := startSharedRelay(t, relaytest.Wrap(meter.wrap))
	matched := make([]bool, len(mainPath))
	count := func(name string, play measuredCall) {
		limit := math.MaxInt
		for i, pattern := range mainPath {
			if pattern.MatchString(name) {
				limit = maxTrips
				matched[i] = true
			}
		}
		t.Run(name, func(t *testing.T) { w.countTrips(t, &meter, play, limit) })
	}
	for _, r := range readAccessTable(t) {
		for _, c := range r.distinctCallers() {
			count(strings.TrimSpace(r.method+" "+r.path+" "+r.body), calling(r, c))
		}
	}
	for name, play := range variants {
		count(name, play)
	}
	for i, pattern := range mainPath {
		if !matched[i] {
			t.Errorf("no call that is counted matches %s", pattern)
		}
	}
}

// distinctCallers returns one allowed caller for each party. If everyone is allowed, or nobody is, it returns only the
// anonymous caller.
func (r route) distinctCallers() (callers []column) {
	has := map[party]bool{}
	for _, c := range columns[1:] {
		outsiderAgain := c.outsider() && len(callers) > 0
		if r.answers[c] == allowed && c.restriction == unrestricted && !has[c.party] && !outsiderAgain {
			callers = append(callers, c)
			has[c.party] = true
		}
	}
	if len(callers) == 0 || r.answers[columns[0]] == allowed {
		return columns[:1]
	}
	return callers
}

// countTrips fails only if every attempt is over the limit, because a cold start, a conflict or a miscount can spoil
// any one of them.
func (w *sharedRelay) countTrips(t *testing.T, meter *tripMeter, play measuredCall, limit int) {
	var chain []string
	var unwraps int
	for _, hold := range holds {
		s := w.newScenario(t)
		s.records["name"] = fmt.Sprint("Newcomer ", s.next())
		chain, unwraps = meter.measure(hold, play(s))
		if unwraps == 0 && len(chain) <= limit {
			return
		}
	}
	t.Errorf("%d KMS calls and %d round trips:\n%s", unwraps, len(chain), strings.Join(chain, "\n"))
}

// calling returns the measuredCall for one line of the access table.
func calling(r route, by column) measuredCall {
	return func(s *scenario) func() {
		call := s.prepare(r, by)
		if r.method != http.MethodGet && len(s.records) > 1 {
			s.listen(asker, s.topic())
			s.listen(owner, api.TopicInbox)
		}
		return func() {
			if got := s.send(call); got.verdict != cmp.Or(r.answers[by], allowed) {
				s.t.Errorf("%s got %s: %s", by.name, got.verdict, got.body)
			}
			s.deliverSigned(r)
		}
	}
}

// topic returns the socket topic on which the asker is told about the scenario's records.
func (s *scenario) topic() api.Topic {
	if id, ok := s.records["emptyLive"]; ok {
		return api.LiveTopic(api.LiveID(id))
	}
	if id, ok := s.records["emptyChannel"]; ok {
		return api.ChannelTopic(api.ChannelID(id))
	}
	return api.TopicInbox
}

// listen opens a socket for someone until the test ends, so that the call under test has a listener to wake.
func (s *scenario) listen(p party, topic api.Topic) {
	c, err := client.New(home.Connection{URL: s.URL, Credential: scrub.Secret(s.people[p].tokens[computer])},
		client.WithTransport(s.transport))
	check.NoError(s.t, err)
	ctx, subscribed := context.WithCancel(relaytest.WaitContext(s.t))
	defer subscribed()
	var watching sync.WaitGroup
	s.t.Cleanup(watching.Wait)
	watching.Go(func() {
		_ = c.Watch(s.t.Context(), topic, func(client.Wake) error {
			subscribed()
			return nil
		}) // Watch returns when the test ends.
	})
	<-ctx.Done()
	if ctx.Err() != context.Canceled { //nolint:errorlint // a context's own error
		s.t.Fatalf("no socket opened for %s", topic)
	}
}

const socketFunction = "websocket"

// tripMeter counts the table round trips of an API call. It finds the longest chain of table calls in which each began
// after the one before had ended, so calls made in parallel count once.
type tripMeter struct {
	mu      sync.Mutex
	hold    time.Duration
	chains  map[string][]string // by invocation
	unwraps int
}

func (m *tripMeter) wrap(function string, ports cloud.Ports) cloud.Ports {
	if slices.ContainsFunc(infra.Functions, func(f infra.Function) bool {
		return f.Name == function && len(f.Routes) > 0
	}) || function == socketFunction {
		ports.Table, ports.Keys = meteredTable{ports.Table, m}, meteredKeys{ports.Keys, m}
	}
	return ports
}

func (m *tripMeter) measure(hold time.Duration, call func()) (longest []string, unwraps int) {
	m.mu.Lock()
	m.hold = hold
	m.chains = map[string][]string{}
	m.unwraps = 0
	m.mu.Unlock()
	call()
	m.mu.Lock()
	defer m.mu.Unlock()
	for _, chain := range m.chains {
		if len(chain) > len(longest) {
			longest = chain
		}
	}
	m.hold = 0
	m.chains = nil
	return longest, m.unwraps
}

// begin records the start of a table call, and returns the function that records its end.
func (m *tripMeter) begin(ctx context.Context, what string) (end func()) {
	invocation, _ := lambdacontext.FromContext(ctx)
	m.mu.Lock()
	defer m.mu.Unlock()
	chains, hold := m.chains, m.hold
	if chains == nil {
		return func() {}
	}
	chain := append(slices.Clone(chains[invocation.AwsRequestID]), what)
	return func() {
		time.Sleep(hold)
		m.mu.Lock()
		defer m.mu.Unlock()
		if len(chain) > len(chains[invocation.AwsRequestID]) {
			chains[invocation.AwsRequestID] = chain
		}
	}
}

type meteredTable struct {
	cloud.Table
	*tripMeter
}

func (t meteredTable) Get(ctx context.Context, key cloud.Key) (cloud.Row, error) {
	defer t.begin(ctx, "get "+describe(key))()
	return t.Table.Get(ctx, key)
}

func (t meteredTable) GetIsolated(ctx context.Context, key cloud.Key) (cloud.Row, error) {
	defer t.begin(ctx, "get "+describe(key))()
	return t.Table.GetIsolated(ctx, key)
}

// GetMany does not count the read of the keys and settings, which a function makes only once a minute.
func (t meteredTable) GetMany(ctx context.Context, keys []cloud.Key, c cloud.Consistency) ([]cloud.Row, error) {
	if len(keys) != 2 || !store.IsKeysOrSettings(keys[0]) || !store.IsKeysOrSettings(keys[1]) {
		defer t.begin(ctx, "get "+describe(keys...))()
	}
	return t.Table.GetMany(ctx, keys, c)
}

func (t meteredTable) Range(ctx context.Context, r cloud.Range) (cloud.Page, error) {
	defer t.begin(ctx, "range "+describe(cloud.Key{Partition: r.Partition, Sort: r.Prefix}))()
	return t.Table.Range(ctx, r)
}

func (t meteredTable) Commit(ctx context.Context, writes []cloud.Write) error {
	defer t.begin(ctx, "commit")()
	return t.Table.Commit(ctx, writes)
}

type meteredKeys struct {
	cloud.Keys
	*tripMeter
}

func (k meteredKeys) Unwrap(ctx context.Context, wrapped []byte, purpose string) ([]byte, error) {
	k.mu.Lock()
	k.unwraps++
	k.mu.Unlock()
	return k.Keys.Unwrap(ctx, wrapped, purpose)
}

var varying = regexp.MustCompile(`#[^/]*|acc_.*|member\d.*`)

// describe names the kinds of the given rows, without their IDs.
func describe(keys ...cloud.Key) string {
	var kinds []string
	for _, key := range keys {
		kinds = append(kinds, varying.ReplaceAllString(key.Partition+"/"+key.Sort, ""))
	}
	slices.Sort(kinds)
	return strings.Join(slices.Compact(kinds), " ")
}
