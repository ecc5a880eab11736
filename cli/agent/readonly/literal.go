package readonly

import (
	"bytes"
	"encoding/binary"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"
)

// literal is a text to find, in one letter case or in any. It is compared in full only where its two rarest bytes seem
// to be in place.
type literal struct {
	text   []byte
	equal  func(a, b []byte) bool
	rarest [2]int // the offsets of those bytes in text
	mask   byte   // the bits of them to compare: never the top one, nor one that depends on letter case
}

func newLiteral(text string, anyCase bool) literal {
	offsets := make([]int, len(text))
	for i := range offsets {
		offsets[i] = i
	}
	slices.SortStableFunc(offsets, func(i, j int) int { return rarity(text[j], anyCase) - rarity(text[i], anyCase) })
	l := literal{text: []byte(text), equal: bytes.Equal, mask: 0x7f}
	l.rarest = [2]int{offsets[0], offsets[min(1, len(text)-1)]}
	if anyCase {
		differing := caseBits(text)
		l.equal = bytes.EqualFold
		l.mask &^= differing[l.rarest[0]] | differing[l.rarest[1]]
	}
	return l
}

// byFrequency has the common characters of source code and English, the most frequent first.
const byFrequency = " \te0trnaiso,lcdu.pm)(f_/\"1xg=hb:v2y-wk"

func rarity(b byte, anyCase bool) int {
	switch {
	case b >= utf8.RuneSelf && utf8.RuneStart(b):
		return 0 // The letters of one alphabet all start with much the same byte.
	case b < utf8.RuneSelf && anyCase:
		b = byte(unicode.ToLower(rune(b)))
	}
	if rank := strings.IndexByte(byFrequency, b); rank >= 0 {
		return rank
	}
	return len(byFrequency)
}

// caseBits returns, for each byte of text, the bits that are different in another letter case. A variant of another
// length, such as the Kelvin sign for K, is left out, and so is not found.
func caseBits(text string) []byte {
	differing := make([]byte, len(text))
	for at, character := range text {
		for other := unicode.SimpleFold(character); other != character; other = unicode.SimpleFold(other) {
			if utf8.RuneLen(other) == utf8.RuneLen(character) {
				for i, b := range []byte(string(other)) {
					differing[at+i] |= b ^ text[at+i]
				}
			}
		}
	}
	return differing
}

// isInLine reports whether the literal is in one of the lines for which accept returns true.
func (l literal) isInLine(lines []byte, accept func(line []byte) bool) bool {
	for {
		at := l.index(lines)
		if at < 0 {
			return false
		}
		line, rest, _ := bytes.Cut(lines[bytes.LastIndexByte(lines[:at], '\n')+1:], []byte("\n"))
		if accept(line) {
			return true
		}
		lines = rest
	}
}

// blockOffsets is how many offsets skipBlocks rules out at a time.
const blockOffsets = 32

// index returns the offset of the literal's first occurrence in content, or -1.
func (l literal) index(content []byte) int {
	starts := len(content) - len(l.text) + 1
	if starts <= 0 {
		return -1
	}
	// The literal can start at an offset only if first has a there, and second has b.
	first, second := content[l.rarest[0]:][:starts], content[l.rarest[1]:][:starts]
	a, b := l.text[l.rarest[0]], l.text[l.rarest[1]]
	for at := 0; at < starts; {
		at += skipBlocks(first[at:], second[at:], a, b, l.mask)
		for end := min(at+blockOffsets, starts); at < end; at++ {
			if ((first[at]^a)|(second[at]^b))&l.mask == 0 && l.equal(content[at:at+len(l.text)], l.text) {
				return at
			}
		}
	}
	return -1
}

// skipBlocks returns the length of the leading blocks in which no offset has both a in first and b in second, going by
// the bits in mask. It tests eight offsets at once, one in each byte of a uint64.
func skipBlocks(first, second []byte, a, b, mask byte) (at int) {
	const eachByte = 0x0101010101010101
	as, bs, masks := uint64(a)*eachByte, uint64(b)*eachByte, uint64(mask)*eachByte
	for ; at+blockOffsets <= len(first); at += blockOffsets {
		x, y := (*[blockOffsets]byte)(first[at:]), (*[blockOffsets]byte)(second[at:at+blockOffsets])
		// The mask clears every byte's top bit, so subtracting one from each sets a top bit only if a byte is zero.
		test := func(i int) uint64 {
			return ((binary.LittleEndian.Uint64(x[i:])^as)|(binary.LittleEndian.Uint64(y[i:])^bs))&masks - eachByte
		}
		if (test(0)|test(8)|test(16)|test(24))&(0x80*eachByte) != 0 {
			break
		}
	}
	return at
}
