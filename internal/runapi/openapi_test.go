package runapi

import (
	"encoding/json"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/google/jsonschema-go/jsonschema"
	"github.com/tidwall/gjson"
)

// openAPI holds exchanges to the document, and notes which of its operations were used.
type openAPI struct {
	*testing.T
	document gjson.Result
	used     map[string]bool
}

func loadOpenAPI(t *testing.T) *openAPI {
	return &openAPI{t, gjson.Parse(strings.ReplaceAll(string(document), "#/components/schemas/", "#/$defs/")), map[string]bool{}}
}

func (o *openAPI) operations() (names []string) {
	for path, item := range o.document.Get("paths").ForEach {
		for method := range item.ForEach {
			if method.Str != "parameters" {
				names = append(names, strings.ToUpper(method.Str)+" "+path.Str)
			}
		}
	}
	slices.Sort(names)
	return names
}

func (o *openAPI) check(path, requestBody string, response *http.Response, body string) {
	o.Helper()
	name := response.Request.Method + " " + path
	operation := o.document.Get("paths").Map()[path].Get(strings.ToLower(response.Request.Method))
	if !operation.Exists() {
		o.validate(name, `{"$ref":"#/$defs/Error"}`, body)
		return
	}
	o.used[name] = true
	if schema := operation.Get("requestBody.content.application/json.schema"); schema.Exists() && response.StatusCode < http.StatusMultipleChoices {
		o.validate(name, schema.Raw, requestBody)
	}
	documented := operation.Get("responses." + strconv.Itoa(response.StatusCode))
	if shared, ok := strings.CutPrefix(documented.Map()["$ref"].Str, "#/components/responses/"); ok {
		documented = o.document.Get("components.responses." + shared)
	}
	media, _, _ := strings.Cut(response.Header.Get("Content-Type"), ";")
	schema := documented.Get("content." + media + ".schema")
	switch {
	case !schema.Exists():
		o.Errorf("%s answered %d in %s, which the document lacks", name, response.StatusCode, media)
	case media == "text/event-stream":
		for _, data := range fields(strings.NewReader(body), "data") {
			o.validate(name, schema.Raw, data)
		}
	default:
		o.validate(name, schema.Raw, body)
	}
}

// validate is stricter than the document: a field that it does not name is an error.
func (o *openAPI) validate(name, schemaText, text string) {
	o.Helper()
	var schema jsonschema.Schema
	var value any
	whole := `{"$defs":` + o.document.Get("components.schemas").Raw + `,"allOf":[` + schemaText + `]}`
	err := json.Unmarshal([]byte(strings.ReplaceAll(whole, `"properties":`, `"additionalProperties":false,"properties":`)), &schema)
	if err == nil {
		err = json.Unmarshal([]byte(text), &value)
	}
	if err == nil {
		err = must(schema.Resolve(nil)).Validate(value)
	}
	if err != nil {
		o.Errorf("%s: %.300s does not meet the document: %v", name, text, err)
	}
}

func TestTheDocumentHasEveryRoute(t *testing.T) {
	var served []string
	for _, rt := range new(Server).routes() {
		for method := range rt.methods {
			served = append(served, method+" "+rt.path)
		}
	}
	slices.Sort(served)
	if diff := cmp.Diff(served, loadOpenAPI(t).operations()); diff != "" {
		t.Errorf("-served +documented:\n%s", diff)
	}
}
