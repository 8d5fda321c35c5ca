package api

import (
	"bytes"
	jsonv1 "encoding/json"
	"encoding/json/v2"
	"reflect"
)

// encodeReply writes what `--json` prints, less the indentation.
func encodeReply[Out any](out Out) ([]byte, error) {
	var reply bytes.Buffer
	encoder := jsonv1.NewEncoder(&reply)
	encoder.SetEscapeHTML(false)
	err := encoder.Encode(out)
	return reply.Bytes(), err
}

// decodeReply reads the reply once, where the older API would check it all first.
func decodeReply[Out any](reply []byte, out *Out) error {
	if list := reflect.ValueOf(out).Elem(); list.Kind() == reflect.Slice {
		list.Grow(1 + bytes.Count(reply, []byte(`},{"`))) // items are large, so growing by steps costs as much as parsing
	}
	return json.Unmarshal(reply, out, jsonv1.DefaultOptionsV1(), jsonv1.ReportErrorsWithLegacySemantics(false))
}
