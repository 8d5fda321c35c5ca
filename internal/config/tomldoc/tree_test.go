package tomldoc

import (
	"fmt"
	"strings"
	"testing"
)

const tricky = `z = """
[not.a.table] \""" "" """"
'a b'.c = [ # ]
  "]", {d = 1},
]
[[list]]
[[list]]
y = { x = 1979-05-27 07:32:00, w = '\' } # }
[list.sub]
"\u0076" = 2
`

func outline(n *Node) (keys []string) {
	for _, item := range n.Items {
		if n.Type == Table {
			keys = append(keys, fmt.Sprintf("%s:%d", JoinPath(item.Path()...), item.Line))
		}
		keys = append(keys, outline(item)...)
	}
	return keys
}

func TestOrderAndLines(t *testing.T) {
	root, err := Parse(tricky)
	if err != nil {
		t.Fatal(err)
	}
	const want = `z:1 "a b":3 "a b".c:3 "a b".c.d:3 list:6 list.y:8 list.y.x:8 list.y.w:8 list.sub:9 list.sub.v:10`
	if got := strings.Join(outline(root), " "); got != want {
		t.Errorf("got  %s\nwant %s", got, want)
	}
}

func FuzzPeek(f *testing.F) {
	for _, value := range []string{`"a"`, `'a\'`, `"""a"""`, "'''\r\na'''", `"\u00e9\e"`, "1", `["a"]`} {
		f.Add("[x]\nk = 'other'\n[t]\nk = " + value + " # note\n[y]")
	}
	f.Add("t = { k = 'a' }")
	f.Add("t.k = 'a'\n[t]")
	f.Add("[t]\n[x]\n[t]\nk = 'a'")
	f.Fuzz(func(t *testing.T, text string) {
		got, want := Peek(text, "t", "k"), ""
		root, err := Parse(text)
		if err != nil || !strings.Contains(text, "k") || root.Get("t") != nil && root.Get("t").Type != Table {
			return
		}
		if n := root.Get("t").Get("k"); n != nil && n.Type == String {
			want = n.Text
		}
		if got != want {
			t.Errorf("peeked %q, and parsed %q", got, want)
		}
	})
}

// The scanner must find every key that the library finds, and an excerpt keep all of a table.
func FuzzParse(f *testing.F) {
	f.Add(tricky)
	f.Fuzz(func(t *testing.T, text string) {
		root, err := Parse(text)
		if err != nil {
			return
		}
		listed := func(e Entry) bool { return e.Path[0] == "list" }
		if part, err := Parse(Excerpt(text, listed)); err == nil && root.Get("list") != nil {
			if got, want := part.Get("list"), root.Get("list"); got == nil || got.String() != want.String() || got.Line != want.Line {
				t.Errorf("the excerpt lost some of %s", want)
			}
		}
		for _, key := range outline(root) {
			if strings.HasSuffix(key, ":0") {
				t.Errorf("%s has no line", key)
			}
		}
	})
}
