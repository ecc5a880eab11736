package search

import (
	"encoding/binary"
	"math"
	"math/bits"
	"slices"
	"strings"
)

// Filter sums up the n-grams in some texts. It reveals which words the texts may hold, so it must be kept as secret as
// they are. Its size depends only on their length.
//
// It is a ribbon filter, which needs about a quarter less room than a Bloom filter. Each n-gram gives a few equations,
// and the filter's bits are a solution to them all. An n-gram that the texts lack fails each of its equations half of
// the time. Equations are added in order of rank until there is no room for the next.
//
// The first byte is FilterVersion. The next two are the first rank that did not fit, and the rest is the solution.
type Filter []byte

const (
	// FilterVersion must change with fold, or with any rule in this file but the filter's size. A filter of another
	// version rules nothing out.
	FilterVersion = 3
	headerBytes   = 3
	// A search pays for every filter, and again for each text that it reads in vain. These sizes balance the two.
	minSolutionBytes, maxSolutionBytes = 320, 16 << 10
	textBytesPerSolutionByte           = 12
	// usualSolutionBytes is about the room that a request's list entry has left within the table's 1 KB write unit. A
	// filter stays at this size until its text calls for twice as much, which is then worth a second unit.
	usualSolutionBytes = 384
)

// rounds lists lengths of n-gram. In each round, every n-gram of that length gives one more equation. Short ones come
// first, because a text has few of them and a short word has nothing else. Long ones tell apart words that are made of
// common pieces. A text of a few kilobytes has room for about ten rounds.
var rounds = [...]int{1, 2, 3, 1, 2, 4, 3, 2, 6, 1, 3, 4, 2, 5, 1, 3, 6, 4, 2, 5, 3, 1, 6, 4}

// NewFilter returns the filter of some texts.
func NewFilter(texts ...string) Filter {
	textBytes, folded := 0, make([]string, len(texts))
	for i, text := range texts {
		textBytes += len(text)
		folded[i] = fold(text)
	}
	size := min(minSolutionBytes+textBytes/textBytesPerSolutionByte, maxSolutionBytes)
	if size < 2*usualSolutionBytes {
		size = min(size, usualSolutionBytes)
	}
	s := make(system, 8*size)
	limit := s.fill(gramsOf(folded))
	return append(binary.BigEndian.AppendUint16(Filter{FilterVersion}, limit), s.solve()...)
}

// IsCurrent reports whether the filter exists and is of this version.
func (f Filter) IsCurrent() bool { return len(f) >= headerBytes+windowBytes && f[0] == FilterVersion }

// MayMatch returns false only if the query cannot match the filter's texts. A missing filter may match anything.
func (f Filter) MayMatch(q Query) bool {
	if !f.IsCurrent() {
		return true
	}
	limit, solution := binary.BigEndian.Uint16(f[1:]), f[headerBytes:]
	for round, length := range rounds {
		for _, gram := range q.grams[length] {
			if e := newEquation(gram, round, len(solution)); e.rank < limit && !e.holds(solution) {
				return false
			}
		}
	}
	return true
}

// grams holds the hashes of some distinct n-grams, by length.
type grams [maxGram + 1][]uint64

const (
	maxGram = 6
	// Separators end a word. Joiners do not, as in 1.2.3 and .env, but no n-gram ends with one.
	separators, joiners = " ,;\"`*()[]{}", ".-_/:'"
	// firstIdeograph is where Unicode's Chinese characters begin. Japanese kana come before, and count as letters.
	firstIdeograph = 0x3400
)

// gramsOf returns the n-grams of some folded texts. Any part of a text has only n-grams that the whole text has, so a
// filter never hides a match.
func gramsOf(folded []string) (g grams) {
	seenGrams, seenWords := map[uint64]bool{}, map[string]bool{}
	add := func(length int, hash uint64) {
		if hash += uint64(length); !seenGrams[hash] {
			seenGrams[hash] = true
			g[length] = append(g[length], hash)
		}
	}
	for _, text := range folded {
		for word := range strings.FieldsFuncSeq(text, func(r rune) bool { return strings.ContainsRune(separators, r) }) {
			if seenWords[word] {
				continue
			}
			seenWords[word] = true
			for start := range word {
				eachGramAtStart(word[start:], add)
			}
		}
	}
	return g
}

// eachGramAtStart calls f with each n-gram with which a word begins. An n-gram's length is its number of characters,
// with two exceptions. A joiner after a digit is not counted, so that 1.2.3 gets as many equations as 123. An
// ideograph, which says more than a letter, counts twice if it comes first, and a pair of them is long enough.
func eachGramAtStart(word string, f func(length int, hash uint64)) {
	length, hash, previous := 0, uint64(0), rune(0)
	for _, r := range word {
		isJoiner := strings.ContainsRune(joiners, r)
		switch {
		case r >= firstIdeograph && length == 0:
			length = 2
		case !isJoiner || previous < '0' || previous > '9':
			length++
		}
		if length > maxGram || length > 3 && max(r, previous) >= firstIdeograph {
			return
		}
		hash, previous = mix(hash+uint64(r)), r
		if !isJoiner {
			f(length, hash)
		}
	}
}

// windowBytes is how many consecutive bytes of the solution one equation covers.
const windowBytes = 8

// equation says whether an odd or an even number of certain bits of the solution are set.
type equation struct {
	rank   uint16 // The high byte is the round, and the low one orders the round's equations.
	start  int    // This is the bit of the solution that the mask's lowest bit stands for.
	mask   uint64
	parity int
}

// newEquation returns an n-gram's equation for one round, in a solution of size bytes. The size goes into the hash, so
// that no n-gram comes last in its round in every filter.
func newEquation(gram uint64, round, size int) equation {
	hash := mix(gram + uint64(size<<8|round))
	return equation{
		rank:   uint16(round<<8) | uint16(hash&0xFF),
		start:  8 * int(hash>>32%uint64(size-windowBytes+1)),
		mask:   mix(hash),
		parity: int(hash >> 8 & 1),
	}
}

func (e equation) holds(solution []byte) bool {
	return bits.OnesCount64(binary.LittleEndian.Uint64(solution[e.start/8:])&e.mask)%2 == e.parity
}

// system is a set of equations, kept in echelon form: each is at the index of its first bit, which no other shares.
type system []equation

// fill adds the n-grams' equations until one contradicts the others, and returns that one's rank.
func (s system) fill(g grams) (limit uint16) {
	var byRank [256][]equation
	for round, length := range rounds {
		for _, gram := range g[length] {
			e := newEquation(gram, round, len(s)/8)
			byRank[byte(e.rank)] = append(byRank[byte(e.rank)], e)
		}
		for i, equations := range byRank {
			for _, e := range equations {
				if !s.add(e) {
					return e.rank
				}
			}
			byRank[i] = equations[:0]
		}
	}
	return math.MaxUint16
}

// add is one step of Gaussian elimination. It returns false, and changes nothing, if e contradicts the system.
func (s system) add(e equation) bool {
	for e.mask != 0 {
		unused := bits.TrailingZeros64(e.mask)
		e.start += unused
		e.mask >>= unused
		other := s[e.start]
		if other.mask == 0 {
			s[e.start] = e
			return true
		}
		e.mask ^= other.mask
		e.parity ^= other.parity
	}
	return e.parity == 0
}

// solve works from the last bit to the first, and sets each so that the equation that starts there holds.
func (s system) solve() []byte {
	solution := make([]byte, len(s)/8)
	var window uint64
	for i, e := range slices.Backward(s) {
		window <<= 1
		if bits.OnesCount64(window&e.mask)%2 != e.parity {
			window |= 1
			solution[i/8] |= 1 << (i % 8)
		}
	}
	return solution
}

// mix scrambles a number, as the SplitMix64 generator does.
func mix(x uint64) uint64 {
	x += 0x9E3779B97F4A7C15
	x = (x ^ x>>30) * 0xBF58476D1CE4E5B9
	x = (x ^ x>>27) * 0x94D049BB133111EB
	return x ^ x>>31
}
