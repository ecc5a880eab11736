package search

import (
	"bytes"
	"slices"

	"github.com/klauspost/compress/zstd"
)

// Compressed holds some texts in the form in which they are compared, so it must be kept as secret as they are. Its
// first byte is Version, and the rest is Zstandard frames.
type Compressed []byte

// Version must change with fold. Texts that were compressed under another version rule nothing out.
const Version = 1

// decoder is safe for concurrent use. Making a decoder or an encoder fails only if an option is invalid.
var decoder, _ = zstd.NewReader(nil)

// Compress folds and compresses texts. Each is compressed by itself, so the result's size does not show whether one has
// anything in common with another.
func Compress(texts ...string) Compressed {
	// An encoder that is made for each call holds no memory between calls.
	encoder, _ := zstd.NewWriter(nil, zstd.WithEncoderConcurrency(1), zstd.WithLowerEncoderMem(true),
		zstd.WithWindowSize(256<<10), zstd.WithEncoderCRC(false))
	c := Compressed{Version}
	for _, text := range texts {
		c = encoder.EncodeAll([]byte(fold(text)), c)
	}
	return c
}

// IsCurrent reports whether c exists and is of this version.
func (c Compressed) IsCurrent() bool { return len(c) > 0 && c[0] == Version }

// MayMatch returns false only if the query cannot match the texts. Texts that cannot be read may match anything.
func (c Compressed) MayMatch(q Query) bool {
	if !c.IsCurrent() {
		return true
	}
	folded, err := decoder.DecodeAll(c[1:], nil)
	isMissing := func(term string) bool { return !bytes.Contains(folded, []byte(term)) }
	return err != nil || !slices.ContainsFunc(q.terms, isMissing)
}
