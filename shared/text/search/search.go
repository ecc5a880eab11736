// Package search finds words in people's text.
//
// A Query matches if each of its terms occurs somewhere, even inside a longer word, whatever the letter case, accents
// or Unicode form. The file compressed.go has the form in which texts are stored for searching, and line.go picks the
// line to show for a match.
package search

import (
	"cmp"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	"golang.org/x/text/unicode/norm"
)

// Query is a parsed search. The zero value has no terms, and matches everything.
type Query struct {
	terms []string // These are folded.
}

// Parse splits what someone typed into terms. A term is a word, or a phrase between double quotes.
func Parse(typed string) (q Query) {
	parts := strings.Split(fold(typed), `"`)
	for i, part := range parts {
		if quoted := i%2 == 1 && i < len(parts)-1; !quoted {
			for word := range strings.FieldsSeq(part) {
				q.terms = append(q.terms, withoutPunctuation(word))
			}
		} else if phrase := strings.TrimSpace(part); phrase != "" {
			q.terms = append(q.terms, phrase)
		}
	}
	if len(q.terms) == 0 {
		q.terms = strings.Fields(fold(typed)) // Quotes with nothing else are searched for as they are.
	}
	return q
}

// Without returns the query without a term, which must be in lower case.
func (q Query) Without(term string) Query {
	if slices.Contains(q.terms, term) {
		q.terms = slices.DeleteFunc(slices.Clone(q.terms), func(t string) bool { return t == term })
	}
	return q
}

// withoutPunctuation drops the wildcards, quotes and sentence punctuation around a word, unless they are all of it.
func withoutPunctuation(word string) string {
	return cmp.Or(strings.TrimRight(strings.TrimLeft(word, "*'`"), "*'`,;.?!"), word)
}

// IsEmpty reports whether the query has no terms.
func (q Query) IsEmpty() bool { return len(q.terms) == 0 }

// Matches reports whether every term occurs in at least one of the texts.
func (q Query) Matches(texts ...string) bool {
	missing := slices.Clone(q.terms)
	for _, text := range texts {
		if len(missing) == 0 {
			break
		}
		folded := fold(text)
		missing = slices.DeleteFunc(missing, func(term string) bool { return strings.Contains(folded, term) })
	}
	return len(missing) == 0
}

// fold returns the form in which texts are compared. It is in lower case, has no accents or invisible characters, and
// has one space for each run of white space. Stored texts depend on it, so a change needs a new Version.
func fold(s string) string {
	folded := make([]byte, 0, len(s))
	for _, r := range s {
		folded = appendFolded(folded, r)
	}
	return string(folded)
}

// plainSpellings has the characters that people type more plainly, but that Unicode does not decompose.
var plainSpellings = map[rune]string{
	'ß': "ss", 'æ': "ae", 'œ': "oe", 'ø': "o", 'ł': "l", 'đ': "d",
	'‘': "'", '’': "'", '“': `"`, '”': `"`, '„': `"`, '‐': "-", '–': "-", '—': "-",
}

// appendFolded folds one character. Letters fold alike wherever they stand, so a part of a text always folds to a
// part of the folded text.
func appendFolded(folded []byte, r rune) []byte {
	if r < utf8.RuneSelf {
		return appendASCII(folded, byte(r))
	}
	for _, part := range norm.NFKD.String(string(r)) {
		if unicode.In(part, unicode.Mn, unicode.Cf) {
			continue
		}
		part = unicode.ToLower(unicode.ToUpper(part)) // Going through upper case joins forms such as σ and ς.
		switch plain := plainSpellings[part]; {
		case plain != "":
			folded = append(folded, plain...)
		case unicode.IsSpace(part):
			folded = appendASCII(folded, ' ')
		default:
			folded = utf8.AppendRune(folded, part)
		}
	}
	return folded
}

func appendASCII(folded []byte, c byte) []byte {
	switch {
	case 'A' <= c && c <= 'Z':
		c += 'a' - 'A'
	case c == ' ' || '\t' <= c && c <= '\r':
		if len(folded) > 0 && folded[len(folded)-1] == ' ' {
			return folded
		}
		c = ' '
	}
	return append(folded, c)
}
