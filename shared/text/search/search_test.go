package search_test

import (
	"crypto/sha256"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/klauspost/compress/zstd"

	"github.com/errand-relay/errand/infra/test/check"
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
		if _, line := q.BestLine(c.text); c.want && (line == "" || !search.Compress(c.text).MayMatch(q)) {
			t.Errorf("%q in %q has the line %q, or is hidden by compression", c.typed, c.text, line)
		}
	}
}

func TestCompressedTextsRuleOutWhatIsAbsentUnlessTheyCannotBeRead(t *testing.T) {
	c := search.Compress("Where do we retry failed payments?", "", "支付失败后会重试三次")
	otherVersion := append(search.Compressed{search.Version + 1}, c[1:]...)
	for _, absent := range []string{"invoice", "retry kubernetes", `"retry payments"`, "试重", "{}"} {
		q := search.Parse(absent)
		if c.MayMatch(q) || search.Compress().MayMatch(q) {
			t.Errorf("%q was not ruled out", absent)
		}
		for _, unreadable := range []search.Compressed{nil, otherVersion, c[:len(c)-1]} {
			if !unreadable.MayMatch(q) {
				t.Errorf("%q was ruled out by %q", absent, unreadable)
			}
		}
	}
}

func randomText(random *rand.Rand, characters int) string {
	alphabet := []rune("abcdefghijklmnop0123 \n  .-/'(,+Éßжд支付失败リ한")
	text := make([]rune, characters)
	for i := range text {
		text[i] = alphabet[random.IntN(len(alphabet))]
	}
	return string(text)
}

func TestCompressedTextsMatchExactlyWhatTheTextsDo(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	for characters := 10; characters < 400_000; characters *= 3 {
		text := randomText(random, characters)
		c, runes := search.Compress("First\n", text), []rune(text)
		for range 20 {
			start := random.IntN(characters)
			for _, part := range []string{string(runes[start:min(start+12, characters)]), randomText(random, 4)} {
				q := search.Parse(`first "` + part + `"`)
				if want := q.Matches("First\n", text); c.MayMatch(q) != want {
					t.Fatalf("in %d characters, %q is there: %t", characters, part, want)
				}
			}
		}
	}
}

func TestSizeDoesNotShowWhetherOneTextGuessesAnother(t *testing.T) {
	secret := "The password is " + randomText(rand.New(rand.NewPCG(1, 2)), 200)
	if one, both := search.Compress(secret), search.Compress(secret, secret); len(both) != 2*len(one)-1 {
		t.Errorf("a text takes %d bytes, and %d with a right guess at it", len(one), len(both))
	}
}

// Folded texts are stored, so folding that changed under the same version would hide matches. A new release of Unicode
// may fold new characters, so this looks only at blocks that are complete.
func TestFoldingIsUnchangedInThisVersion(t *testing.T) {
	const want = "1 908b0e041bcfcb2057293e5d91bcfaa8605c704f4144dc4a7edda436509b61a8"
	var text []rune
	for _, block := range [][2]rune{{0, 0x36F}, {0x400, 0x4FF}, {0x1E00, 0x1EFF}, {0x2000, 0x2064}, {0xFF01, 0xFFBE}} {
		for r := block[0]; r <= block[1]; r++ {
			text = append(text, r)
		}
	}
	c := search.Compress(string(text), "Οδός 重试 リトライ 재시도")
	decoder := check.Must(zstd.NewReader(nil))
	defer decoder.Close()
	if got := fmt.Sprintf("%d %x", c[0], sha256.Sum256(check.Must(decoder.DecodeAll(c[1:], nil)))); got != want {
		t.Errorf("the version and the hash are %s", got)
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
		if !q.Matches(text) || !search.Compress(text).MayMatch(q) {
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
