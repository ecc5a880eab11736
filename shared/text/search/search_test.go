package search_test

import (
	"crypto/sha256"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/errand-relay/errand/shared/text/search"
)

func TestWordsMatchHoweverTheyAreTyped(t *testing.T) {
	for _, c := range []struct {
		typed, text string
		want        bool
	}{
		{"retry", "set maxRetryCount", true},
		{"LIMITS.GO", "shared/ratelimits.go:12", true},
		{"limits.go", "limits go", false},
		{"cafe", "Café", true},
		{"caf\u00e9", "CAFE\u0301", true},
		{"STRASSE", "Straße", true},
		{"οδος", "ΟΔΌΣΤΡΩΜΑ", true},
		{"istanbul ilik", "İSTANBUL ılık", true},
		{"lodz", "Łódź", true},
		{"don't", "don’t", true},
		{"file", "ﬁ\u200bｌｅ", true},
		{"重试", "支付失败后会重试三次", true},
		{"试", "支付失败后会重试三次", true},
		{"试重", "支付失败后会重试三次", false},
		{"ﾘﾄﾗｲ", "三回リトライします", true},
		{"재시도", "세 번 재시도합니다", true},
		{"ПОВТОР", "повторить", true},
		{" reset\u3000connection\r\n", "connection was reset", true},
		{"reset timeout", "connection was reset", false},
		{`"connection reset"`, "Connection\r\n  reset by peer", true},
		{"“connection reset”", "connection was reset", false},
		{`"reset connection`, "connection was reset", true},
		{`"`, "no quotes", false},
		{"c++ ->", "in C++, a->b", true},
		{".*", "anything", false},
		{"retry*, ‘limit’? `max`. *.go", "the max limit on retrying is in a.go", true},
		{`"limit?"`, "the limit", false},
		{".env", "environment", false},
	} {
		q := search.Parse(c.typed)
		if got := q.Matches(c.text); got != c.want {
			t.Errorf("%q matches %q: %t", c.typed, c.text, got)
		}
		if _, line := q.BestLine(c.text); c.want && (line == "" || !search.NewFilter(c.text).MayMatch(q)) {
			t.Errorf("%q in %q has the line %q, or the filter hides it", c.typed, c.text, line)
		}
	}
}

func TestFilterRulesOutAbsentWordsUnlessItIsMissingOrOfAnotherVersion(t *testing.T) {
	f := search.NewFilter("Where do we retry failed payments, and how many times?", "支付失败后会重试三次")
	for _, absent := range []string{"invoice", "retry kubernetes", "发票", "qa", "s3", "jwk", "1.2.3", "c++"} {
		q := search.Parse(absent)
		if f.MayMatch(q) {
			t.Errorf("%q was not ruled out", absent)
		}
		if !search.Filter(nil).MayMatch(q) || !append(search.Filter{search.FilterVersion - 1}, f[1:]...).MayMatch(q) {
			t.Errorf("%q was ruled out by a filter that cannot be read", absent)
		}
	}
}

// randomText returns words of every script and punctuation that a filter treats differently.
func randomText(random *rand.Rand, characters int) string {
	alphabet := []rune("abcdefghijklmnop0123 \n  .-/'(,+Éßжд支付失败リ한")
	text := make([]rune, characters)
	for i := range text {
		text[i] = alphabet[random.IntN(len(alphabet))]
	}
	return string(text)
}

func TestFilterHidesNoPartOfATextHoweverFullItIs(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	for characters := 10; characters < 400_000; characters += characters / 2 {
		text := randomText(random, characters)
		f, runes := search.NewFilter("first", text), []rune(text)
		for range 1000 {
			start := random.IntN(characters)
			part := string(runes[start:min(start+1+random.IntN(12), characters)])
			if strings.TrimSpace(part) != "" && !f.MayMatch(search.Parse(`"`+part+`"`)) {
				t.Fatalf("the filter of %d characters hides %q", characters, part)
			}
		}
	}
}

func TestFilterRulesOutTermsWhosePiecesAreAllThere(t *testing.T) {
	for typed, text := range map[string]string{
		"1.2.3": "1.2.4 2.3 123", "sso": "class so", "4711": "471 711", "c++": "c a++", ".rs": "cars. .r",
		"contention": "content mention", "повтор": "повто втор", "试重": "重试",
	} {
		const texts = 100
		random, q, passed := rand.New(rand.NewPCG(1, 2)), search.Parse(typed), 0
		for range texts {
			if search.NewFilter(text, fmt.Sprintf("%x", random.Uint64()), strings.Repeat(" ", random.IntN(999))).MayMatch(q) {
				passed++
			}
		}
		if passed > texts/5 {
			t.Errorf("%s passed %d of %d filters of %q", typed, passed, texts, text)
		}
	}
}

// Filters are stored, so one that came out differently under the same version would hide matches.
func TestFilterFormatIsUnchanged(t *testing.T) {
	const want = "45e9272877970c0b176d8948813c635d384ea5b7c956e2a1eef9fc3b96a594ab"
	random := rand.New(rand.NewPCG(1, 2))
	roomy := search.NewFilter("Straße maxRetry2.go v1.2.3", "É重试ςリトライ", "a,b;c\"d`e*f(g)h[i]j{k}l-m_n/o:p'q")
	full := search.NewFilter(randomText(random, 500))
	if got := fmt.Sprintf("%x", sha256.Sum256(slices.Concat(roomy, full))); got != want {
		t.Errorf("the filters' hash is %s", got)
	}
}

func TestBestLineShowsTheMatch(t *testing.T) {
	long := strings.Repeat("é ", 300)
	for _, c := range []struct{ typed, want string }{
		{"retry", "We retry."},
		{"retry three", "Retry three times"},
		{"needle", "...é é é é é é é é é é é é é NEEDLE é"},
		{"escape", "an <U+001B>[2J escape"},
		{`"times an"`, "Retry three times"},
	} {
		_, line := search.Parse(c.typed).BestLine("Hello\r\n\tWe retry.\r\n", "Retry three times\nan \x1b[2J escape",
			long+"NEEDLE "+long)
		if line = strings.Replace(line, "... ", "...", 1); !strings.HasPrefix(line, c.want) || len(line) > 160 {
			t.Errorf("%q shows %q", c.typed, line)
		}
	}
	got := search.Parse("cafe stras").Highlight("A Cafe\u0301, Straße")
	want := []search.Span{
		{Text: "A "}, {Text: "Cafe\u0301", Matches: true}, {Text: ", "}, {Text: "Straß", Matches: true}, {Text: "e"},
	}
	if !slices.Equal(got, want) {
		t.Errorf("the spans are %v", got)
	}
}

func FuzzAnyPartOfATextIsFoundAndShown(f *testing.F) {
	f.Add("max", "RetryCount", "er")
	f.Add("支付", "失败a", "b重试")
	f.Add("Stra", "ß \"é\n", "\u0301 ﬃ\"")
	f.Add(strings.Repeat("ü", 200), "한국 x", "\u200b")
	f.Fuzz(func(t *testing.T, before, part, after string) {
		if !utf8.ValidString(part) || len(part) > 200 {
			return
		}
		text, q := before+part+after, search.Parse(part)
		if !q.Matches(text) || !search.NewFilter(text).MayMatch(q) {
			t.Fatalf("%q is not found in %q", part, text)
		}
		_, line := q.BestLine(text)
		joined := ""
		for _, span := range q.Highlight(line) {
			joined += span.Text
		}
		if joined != line || !utf8.ValidString(line) || strings.ContainsAny(line, "\n\r\x1b") {
			t.Errorf("the line %q is shown as %q", line, joined)
		}
	})
}
