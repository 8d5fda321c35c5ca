package agent

import (
	"strings"
	"time"

	"github.com/tidwall/gjson"

	"math"
)

func parseRecord(line string) (gjson.Result, bool) {
	line = strings.TrimSpace(line)
	return gjson.Parse(line), strings.HasPrefix(line, "{") && strings.HasSuffix(line, "}")
}

func recordTime(record gjson.Result) time.Time {
	stamp := first(record, "timestamp", "written_at")
	if stamp.Type == gjson.Number {
		return epoch(stamp.Num)
	}
	if at := stamp.Time(); at.Year() > 1970 && at.Year() < 9000 {
		return at
	}
	return time.Time{}
}

// epoch reads seconds or milliseconds since 1970.
func epoch(value float64) time.Time {
	switch {
	case !(value > 0 && value < 1e14):
		return time.Time{}
	case value < 1e11:
		value *= 1000
	}
	return time.UnixMilli(int64(math.Round(value))).UTC()
}

// first returns the first of these fields that the record has.
func first(record gjson.Result, paths ...string) gjson.Result {
	for _, path := range paths {
		if value := record.Get(path); value.Type != gjson.Null {
			return value
		}
	}
	return gjson.Result{}
}

func texts(list gjson.Result) []string {
	var all []string
	for _, item := range list.Array() {
		all = append(all, item.String())
	}
	return all
}

// textOf reads content that is either a string or a list of blocks.
func textOf(content gjson.Result) string {
	if !content.IsArray() {
		return content.Str
	}
	return strings.Join(texts(content.Get("#.text")), "\n")
}
