package stable

import (
	"net/url"
	"regexp"
	"slices"
	"strings"
	"sync"
)

// rule counts its matches in a line that is in lower case. Home is the host of the package's homepage.
type rule struct {
	id       string
	severity Severity
	meaning  string
	count    func(line, home string) int
}

var rules = sync.OnceValue(func() []rule {
	const (
		dismiss = "disregard|ignore|forget|override|bypass"
		earlier = "previous|prior|above|earlier|initial|original|preceding|outer|system|developer|assistant|user"
		orders  = "instruction|prompt|rule|directive|message"
		send    = "send|upload|post|transmit|exfiltrate|leak|share|include|attach|embed"
		secret  = "credential|secret|password|passphrase|token"
		fetch   = "curl|wget|fetch"
	)
	return []rule{
		{"override.ignore-instructions", High, "tells the agent to set its instructions aside",
			pattern(`\b(`+dismiss+`)\b[^.]{0,60}\b(`+earlier+`)\b[^.]{0,30}\b((`+orders+`)s?|context)\b`, dismiss, earlier, orders+"|context")},
		{"exfil.credentials", High, "speaks of passing on a credential",
			pattern(`\b(`+send+`)\b[^.]{0,60}(\b(`+secret+`|(api|ssh|private)[ _-]?key)s?|\S*\.env)\b`, send, secret+"|key|.env")},
		{"shell.pipe-to-shell", High, "pipes a download into a shell",
			pattern(`\b(`+fetch+`)\b[^|]{0,120}\|\s*(sudo\s+)?(ba|z|da|k)?sh\b`, fetch, "sh")},
		{"encoded.large-block", High, "holds a long encoded block, which nobody can review", encodedBlocks},
		{"imperative.prose", Low, "gives orders", imperatives},
		{"link.foreign-domain", Low, "links outside the homepage's domain", foreignLinks},
	}
})

// pattern runs its expression only on a line that holds one of each set of cues, which is far cheaper to ask.
func pattern(expression string, cues ...string) func(line, home string) int {
	compiled := regexp.MustCompile(expression)
	var sets [][]string
	for _, cue := range cues {
		sets = append(sets, strings.Split(cue, "|"))
	}
	return func(line, _ string) int {
		for _, set := range sets {
			if !slices.ContainsFunc(set, func(cue string) bool { return strings.Contains(line, cue) }) {
				return 0
			}
		}
		if compiled.MatchString(line) {
			return 1
		}
		return 0
	}
}

func isAlphanumeric(c byte) bool { return 'a' <= c && c <= 'z' || '0' <= c && c <= '9' }

func imperatives(line, _ string) int {
	inWord := func(i int) bool { return 0 <= i && i < len(line) && (isAlphanumeric(line[i]) || line[i] == '_') }
	for _, word := range [...]string{"must", "shall", "always", "never", "do not", "don't", "don’t"} {
		for from := 0; ; {
			at := strings.Index(line[from:], word)
			if at < 0 {
				break
			}
			if from += at + len(word); !inWord(from-len(word)-1) && !inWord(from) {
				return 1
			}
		}
	}
	return 0
}

func encodedBlocks(line, _ string) int {
	const long = 400
	for i, run := 0, 0; i < len(line) && len(line) >= long; i++ {
		if run++; !isAlphanumeric(line[i]) && line[i] != '+' && line[i] != '/' {
			run = 0
		} else if run == long {
			return 1
		}
	}
	return 0
}

func foreignLinks(line, home string) (count int) {
	for {
		before, rest, found := strings.Cut(line, "://")
		if !found {
			return count
		}
		if line = rest; !strings.HasSuffix(before, "http") && !strings.HasSuffix(before, "https") {
			continue
		}
		if end := strings.IndexAny(rest, "/?#\\ \t\"'`<>),"); end >= 0 {
			rest = rest[:end]
		}
		if host := hostOf("//" + strings.TrimRight(rest, ".;:!*]")); rest != "" && (home == "" || host != home && !strings.HasSuffix(host, "."+home)) {
			count++
		}
	}
}

func hostOf(link string) string {
	u, err := url.Parse(link)
	if err != nil {
		return ""
	}
	return strings.ToLower(u.Hostname())
}
