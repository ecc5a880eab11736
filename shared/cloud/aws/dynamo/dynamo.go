// Package dynamo implements cloud.Table on DynamoDB. Reads are in this file, writes in commit.go, and the encoding of
// rows as items in item.go.
package dynamo

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"slices"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/dynamodb"
	"github.com/aws/aws-sdk-go-v2/service/dynamodb/types"
	"golang.org/x/sync/errgroup"

	"github.com/errand-relay/errand/shared/cloud"
	"github.com/errand-relay/errand/shared/cloud/aws/internal/clientconfig"
	"github.com/errand-relay/errand/shared/cloud/internal/rules"
)

const (
	// One BatchGetItem takes at most maxBatchKeys, and returns at most maxPartitionReply bytes from any one partition.
	maxBatchKeys      = 100
	maxPartitionReply = 1 << 20
	// parallelBatches is as many connections as the SDK keeps open.
	parallelBatches = 10
)

// Table implements cloud.Table.
type Table struct {
	client *dynamodb.Client
	name   string
}

// New returns the named table.
func New(cfg aws.Config, name string) *Table {
	return &Table{client: dynamodb.NewFromConfig(clientconfig.Config(cfg)), name: name}
}

// Identity implements cloud.Table. Point-in-time recovery makes a new table, which has a new ID.
func (t *Table) Identity(ctx context.Context) (string, error) {
	out, err := t.client.DescribeTable(ctx, &dynamodb.DescribeTableInput{TableName: &t.name})
	if err != nil {
		return "", err
	}
	if out.Table == nil {
		return "", errors.New("DynamoDB did not describe the table")
	}
	return aws.ToString(out.Table.TableArn) + " " + aws.ToString(out.Table.TableId), nil
}

// Get implements cloud.Table.
func (t *Table) Get(ctx context.Context, key cloud.Key) (cloud.Row, error) {
	if err := rules.Keys(key); err != nil {
		return cloud.Row{}, err
	}
	out, err := t.client.GetItem(ctx, &dynamodb.GetItemInput{
		TableName: &t.name, Key: encodeKey(key), ConsistentRead: new(true),
	})
	if err != nil {
		return cloud.Row{}, err
	}
	if len(out.Item) == 0 {
		return cloud.Row{Key: key}, nil
	}
	return decodeRow(out.Item)
}

// GetIsolated implements cloud.Table. IAM authorises its transaction as GetItem.
func (t *Table) GetIsolated(ctx context.Context, key cloud.Key) (cloud.Row, error) {
	if err := rules.Keys(key); err != nil {
		return cloud.Row{}, err
	}
	out, err := t.client.TransactGetItems(ctx, &dynamodb.TransactGetItemsInput{
		TransactItems: []types.TransactGetItem{{Get: &types.Get{TableName: &t.name, Key: encodeKey(key)}}},
	})
	switch cause := causeOf(err); {
	case cause == conflicted:
		return cloud.Row{}, cloud.ErrConflict
	case cause != otherCause:
		return cloud.Row{}, fmt.Errorf("%w: %w", cloud.ErrThrottled, err)
	case err != nil:
		return cloud.Row{}, err
	case len(out.Responses) == 0 || len(out.Responses[0].Item) == 0:
		return cloud.Row{Key: key}, nil
	}
	return decodeRow(out.Responses[0].Item)
}

// GetMany implements cloud.Table.
func (t *Table) GetMany(ctx context.Context, keys []cloud.Key, c cloud.Consistency) ([]cloud.Row, error) {
	if err := rules.Keys(keys...); err != nil {
		return nil, err
	}
	found := make(map[cloud.Key]cloud.Row, len(keys))
	var distinct []item // DynamoDB refuses a batch that repeats a key
	for _, key := range keys {
		if _, repeated := found[key]; !repeated {
			found[key] = cloud.Row{Key: key}
			distinct = append(distinct, encodeKey(key))
		}
	}
	batches := slices.Collect(slices.Chunk(distinct, maxBatchKeys))
	read := make([][]cloud.Row, len(batches))
	all, ctx := errgroup.WithContext(ctx)
	all.SetLimit(parallelBatches)
	for i, batch := range batches {
		all.Go(func() (err error) {
			read[i], err = t.getBatch(ctx, batch, c)
			return err
		})
	}
	if err := all.Wait(); err != nil {
		return nil, err
	}
	for _, row := range slices.Concat(read...) {
		found[row.Key] = row
	}
	rows := make([]cloud.Row, len(keys))
	for i, key := range keys {
		rows[i] = found[key]
	}
	return rows, nil
}

// getBatch reads one batch, and asks again for any keys that DynamoDB leaves unprocessed. It asks at once if the reply
// was full. Otherwise DynamoDB is throttling, so it backs off first.
func (t *Table) getBatch(ctx context.Context, keys []item, c cloud.Consistency) (found []cloud.Row, _ error) {
	for pauses, stalls := 0, 0; stalls < clientconfig.Attempts; {
		out, err := t.client.BatchGetItem(ctx, &dynamodb.BatchGetItemInput{
			RequestItems: map[string]types.KeysAndAttributes{
				t.name: {Keys: keys, ConsistentRead: new(c == cloud.Strong)},
			},
		})
		if err != nil {
			return nil, err
		}
		rows, err := decodeRows(out.Responses[t.name])
		if err != nil {
			return nil, err
		}
		found = append(found, rows...)
		left := out.UnprocessedKeys[t.name].Keys
		if len(left) == 0 {
			return found, nil
		}
		if len(left) == len(keys) {
			stalls++
		}
		keys = left
		if isFull(rows) {
			continue
		}
		pauses++
		if err := clientconfig.Wait(ctx, pauses); err != nil {
			return nil, err
		}
	}
	return nil, errors.New("DynamoDB keeps leaving keys unread")
}

// isFull reports whether one more row could have taken the reply over maxPartitionReply.
func isFull(rows []cloud.Row) bool {
	size := cloud.MaxRowBytes
	for _, row := range rows {
		size += rules.RowBytes(row.Key, row.Data)
	}
	return size > maxPartitionReply
}

// Range implements cloud.Table.
func (t *Table) Range(ctx context.Context, r cloud.Range) (cloud.Page, error) {
	r, done, err := rules.Range(r)
	if err != nil || done {
		return cloud.Page{}, err
	}
	condition, values := PartitionAttribute+" = :partition", item{":partition": text(r.Partition)}
	if r.Prefix != "" {
		condition += " AND begins_with(" + SortAttribute + ", :prefix)"
		values[":prefix"] = text(r.Prefix)
	}
	in := &dynamodb.QueryInput{
		TableName: &t.name, ConsistentRead: new(r.Consistency == cloud.Strong), ScanIndexForward: new(!r.Reverse),
		KeyConditionExpression: &condition, ExpressionAttributeValues: values,
	}
	if r.After != "" {
		in.ExclusiveStartKey = encodeKey(cloud.Key{Partition: r.Partition, Sort: r.After})
	}
	if r.Limit > 0 {
		in.Limit = new(int32(min(r.Limit, math.MaxInt32)))
	}
	out, err := t.client.Query(ctx, in)
	if err != nil {
		return cloud.Page{}, err
	}
	rows, err := decodeRows(out.Items)
	return cloud.Page{Rows: rows, Next: decodeKey(out.LastEvaluatedKey).Sort}, err
}

// Scan implements cloud.Table. Its cursor is the last key read, as JSON.
func (t *Table) Scan(ctx context.Context, cursor string) (page cloud.Page, err error) {
	in := &dynamodb.ScanInput{TableName: &t.name, ConsistentRead: new(true)}
	if cursor != "" {
		var after cloud.Key
		if err := json.Unmarshal([]byte(cursor), &after); err != nil {
			return page, fmt.Errorf("not a scan's cursor: %w", err)
		}
		in.ExclusiveStartKey = encodeKey(after)
	}
	out, err := t.client.Scan(ctx, in)
	if err != nil {
		return page, err
	}
	page.Rows, err = decodeRows(out.Items)
	if err != nil || len(out.LastEvaluatedKey) == 0 {
		return page, err
	}
	next, err := json.Marshal(decodeKey(out.LastEvaluatedKey))
	page.Next = string(next)
	return page, err
}
