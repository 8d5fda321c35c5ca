package api

import (
	"bytes"
	stdjson "encoding/json"
	"reflect"

	"github.com/go-json-experiment/json"
	jsonv1 "github.com/go-json-experiment/json/v1"
)

// encodeReply writes what `--json` prints, less the indentation.
func encodeReply[Out any](out Out) ([]byte, error) {
	var reply bytes.Buffer
	encoder := stdjson.NewEncoder(&reply)
	encoder.SetEscapeHTML(false)
	err := encoder.Encode(out)
	return reply.Bytes(), err
}

// decodeReply takes a third of the time that encoding/json would on a long list.
func decodeReply[Out any](reply []byte, out *Out) error {
	if list := reflect.ValueOf(out).Elem(); list.Kind() == reflect.Slice {
		list.Grow(1 + bytes.Count(reply, []byte(`},{"`))) // items are large, so growing by steps costs as much as parsing
	}
	return json.Unmarshal(reply, out, jsonv1.DefaultOptionsV1(), jsonv1.ReportErrorsWithLegacySemantics(false))
}
