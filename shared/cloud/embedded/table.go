package embedded

import (
	"bytes"
	"context"
	"encoding/base64"
	"encoding/binary"
	"errors"
	"fmt"
	"iter"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	bolt "go.etcd.io/bbolt"

	"github.com/errand-relay/errand/shared/cloud"
	"github.com/errand-relay/errand/shared/cloud/internal/rules"
)

// maxPageBytes is where DynamoDB ends a page.
const maxPageBytes = 1 << 20

// Table implements cloud.Table on bbolt.
type Table struct {
	db   *database
	feed func([]cloud.Row)

	commits atomic.Int64 // how many commits have ended

	mu     sync.Mutex
	locked map[cloud.Key]<-chan struct{} // the rows of every commit in progress
}

func newTable(db *database, feed func([]cloud.Row)) *Table {
	return &Table{db: db, feed: feed, locked: map[cloud.Key]<-chan struct{}{}}
}

// Identity implements cloud.Table. It is the file's inode number, which changes in a copy and survives a rename.
func (t *Table) Identity(context.Context) (string, error) { return fileID(t.db.Path()) }

// Get implements cloud.Table.
func (t *Table) Get(ctx context.Context, key cloud.Key) (cloud.Row, error) {
	rows, err := t.GetMany(ctx, []cloud.Key{key}, cloud.Strong)
	if err != nil {
		return cloud.Row{}, err
	}
	return rows[0], nil
}

// GetIsolated implements cloud.Table. A commit here changes all its rows at once.
func (t *Table) GetIsolated(ctx context.Context, key cloud.Key) (cloud.Row, error) {
	return t.Get(ctx, key)
}

// find returns a key's value or nil. Unlike bbolt's Get, it reuses a cursor.
func find(cursor *bolt.Cursor, key []byte) []byte {
	if found, value := cursor.Seek(key); bytes.Equal(found, key) {
		return value
	}
	return nil
}

// GetMany implements cloud.Table. It starts a new read transaction whenever a commit has landed, so that, as on
// DynamoDB, the rows are not a consistent snapshot.
func (t *Table) GetMany(ctx context.Context, keys []cloud.Key, _ cloud.Consistency) ([]cloud.Row, error) {
	if err := errors.Join(ctx.Err(), rules.Keys(keys...)); err != nil {
		return nil, err
	}
	rows := make([]cloud.Row, len(keys))
	for i := 0; i < len(keys); {
		err := t.db.View(func(tx *bolt.Tx) error {
			cursor, commits := tx.Bucket(rowBucket).Cursor(), t.commits.Load()
			for ; i < len(keys) && t.commits.Load() == commits; i++ {
				rows[i] = decodeRow(keys[i], find(cursor, encodeKey(keys[i])))
			}
			return nil
		})
		if err != nil {
			return nil, err
		}
	}
	return rows, nil
}

// Range implements cloud.Table. As on DynamoDB, a full page has a Next even if nothing follows it.
func (t *Table) Range(ctx context.Context, r cloud.Range) (page cloud.Page, err error) {
	r, done, err := rules.Range(r)
	if err = errors.Join(ctx.Err(), err); err != nil || done {
		return page, err
	}
	s := keyRange{prefix: encodeKey(cloud.Key{Partition: r.Partition, Sort: r.Prefix}), reverse: r.Reverse}
	if r.After != "" {
		s.after = encodeKey(cloud.Key{Partition: r.Partition, Sort: r.After})
	}
	return t.page(s, r.Limit, func(last cloud.Key) string { return last.Sort })
}

// Scan implements cloud.Table.
func (t *Table) Scan(ctx context.Context, cursor string) (cloud.Page, error) {
	after, err := base64.RawURLEncoding.DecodeString(cursor)
	if err != nil {
		return cloud.Page{}, fmt.Errorf("not a scan's cursor: %w", err)
	}
	if err := ctx.Err(); err != nil {
		return cloud.Page{}, err
	}
	return t.page(keyRange{after: after}, 0, func(last cloud.Key) string {
		return base64.RawURLEncoding.EncodeToString(encodeKey(last))
	})
}

// page reads one page of a key range. The function next turns the last row's key into the cursor for the next page.
func (t *Table) page(s keyRange, limit int, next func(last cloud.Key) string) (page cloud.Page, err error) {
	err = t.db.View(func(tx *bolt.Tx) error {
		size := 0
		for k, v := range s.in(tx.Bucket(rowBucket)) {
			row := decodeRow(decodeKey(k), v)
			page.Rows = append(page.Rows, row)
			size += rules.RowBytes(row.Key, row.Data)
			if size >= maxPageBytes || len(page.Rows) == limit {
				page.Next = next(row.Key)
				break
			}
		}
		return nil
	})
	return page, err
}

// A stored key is the partition's length, the partition and the sort key.
const lengthBytes = 2

func encodeKey(key cloud.Key) []byte {
	b := make([]byte, 0, lengthBytes+len(key.Partition)+len(key.Sort))
	b = binary.BigEndian.AppendUint16(b, uint16(len(key.Partition)))
	return append(append(b, key.Partition...), key.Sort...)
}

func decodeKey(b []byte) cloud.Key {
	end := lengthBytes + int(binary.BigEndian.Uint16(b))
	return cloud.Key{Partition: string(b[lengthBytes:end]), Sort: string(b[end:])}
}

// A stored value is the version, the expiry in Unix seconds or zero, and the data.
const (
	expiryOffset = 8
	dataOffset   = 16
)

func encodeValue(version cloud.Version, w cloud.Write) []byte {
	b := make([]byte, dataOffset, dataOffset+len(w.Data))
	binary.BigEndian.PutUint64(b, uint64(version))
	if !w.Expires.IsZero() {
		binary.BigEndian.PutUint64(b[expiryOffset:], uint64(w.Expires.Unix()))
	}
	return append(b, w.Data...)
}

func decodeRow(key cloud.Key, value []byte) cloud.Row {
	if value == nil {
		return cloud.Row{Key: key}
	}
	row := cloud.Row{Key: key, Version: versionOf(value), Expires: expiryOf(value)}
	if len(value) > dataOffset {
		row.Data = bytes.Clone(value[dataOffset:])
	}
	return row
}

func versionOf(value []byte) cloud.Version {
	if value == nil {
		return cloud.Absent
	}
	return cloud.Version(binary.BigEndian.Uint64(value))
}

func expiryOf(value []byte) time.Time {
	seconds := int64(binary.BigEndian.Uint64(value[expiryOffset:]))
	if seconds == 0 {
		return time.Time{}
	}
	return time.Unix(seconds, 0).UTC()
}

// keyRange selects the bbolt keys that have a prefix and, if after is set, come after it in the range's direction.
type keyRange struct {
	prefix, after []byte
	reverse       bool
}

// in iterates over the range's keys and values in a bucket. They are valid only inside the transaction.
func (s keyRange) in(bucket *bolt.Bucket) iter.Seq2[[]byte, []byte] {
	return func(yield func(k, v []byte) bool) {
		c := bucket.Cursor()
		first, step := s.lowest, c.Next
		if s.reverse {
			first, step = s.highest, c.Prev
		}
		for k, v := first(c); k != nil && bytes.HasPrefix(k, s.prefix); k, v = step() {
			if !yield(k, v) {
				return
			}
		}
	}
}

// lowest moves the cursor to where a forward iteration starts.
func (s keyRange) lowest(c *bolt.Cursor) (k, v []byte) {
	if bytes.Compare(s.after, s.prefix) < 0 {
		return c.Seek(s.prefix)
	}
	if k, v = c.Seek(s.after); bytes.Equal(k, s.after) {
		return c.Next()
	}
	return k, v
}

// highest moves the cursor to where a reverse iteration starts.
func (s keyRange) highest(c *bolt.Cursor) (k, v []byte) {
	bound := s.after
	if bound == nil {
		bound = slices.Concat(s.prefix, []byte{0xFF}) // a byte that UTF-8 never uses
	}
	if k, _ = c.Seek(bound); k == nil {
		return c.Last()
	}
	return c.Prev()
}
