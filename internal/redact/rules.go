package redact

import (
	"bytes"
	"slices"
)

// keyRule is the one rule that reaches past its line, so the scanner calls it with the carry.
const keyRule = 0

func rules() []rule {
	type cue = [cueLength]string
	return []rule{
		keyRule: {cue: cue{"-", "B", "E", "G"}},
		{cue{"oO", "kK", "eE", "nN"}, (*scanner).named},
		{cue{"cC", "rR", "eE", "tT"}, (*scanner).named},
		{cue{"sS", "sS", "wWpP", "oOdDhH"}, (*scanner).named},
		{cue{"iIsSeE_-. ", "kK", "eE", "yY"}, (*scanner).named},
		{cue{"rR", "iI", "zZ", "aA"}, (*scanner).authorization},
		{cue{"", ":", "/", "/"}, (*scanner).urlCredentials},
		{cue{" -", "-", "u", ""}, (*scanner).userFlag},
		{cue{"", "e", "y", "J"}, (*scanner).jwt},
		{cue{"g", "h", "pousr", "_"}, func(s *scanner, at int) int { return s.token(at-4, at, 16) }},
		{cue{"p", "a", "t", "_-"}, func(s *scanner, at int) int {
			for _, prefix := range [...]string{"github_pat_", "glpat-"} {
				if s.has(at-len(prefix), prefix) {
					return s.token(at-len(prefix), at, 16)
				}
			}
			return at
		}},
		{cue{"o", "x", "abprs", "-"}, func(s *scanner, at int) int {
			if s.at(at-5) != 'x' {
				return at
			}
			return s.token(at-5, at, 10)
		}},
		{cue{"", "s", "k", "-"}, func(s *scanner, at int) int {
			if !s.startsWord(at - 3) {
				return at
			}
			return s.token(at-3, at, 16)
		}},
		{cue{"A", "K", "I", "A"}, func(s *scanner, at int) int { return s.token(at-4, at, 16) }},
		{cue{"h", "v", "sbr", "."}, func(s *scanner, at int) int { return s.token(at-4, at, 20) }},
	}
}

// token masks a vendor's prefix and what follows it, if that is long enough to be a secret.
func (s *scanner) token(start, body, least int) int {
	end := s.skip(body, isWord)
	if end-body >= least {
		s.add(start, end)
	}
	return end
}

func (s *scanner) jwt(at int) int {
	start := at - len("eyJ")
	header := s.skip(at, isWord)
	if header-start < 10 || s.at(header) != '.' {
		return header
	}
	claims := s.skip(header+1, isWord)
	if claims-header < 4 || s.at(claims) != '.' {
		return header
	}
	end := s.skip(claims+1, isWord)
	s.add(start, end)
	return end
}

// secretName reports whether the name that ends at end announces a secret.
func (s *scanner) secretName(end int) bool {
	for _, suffix := range [...]string{"token", "secret", "password", "passwd", "passphrase"} {
		if s.hasFold(end-len(suffix), suffix) {
			return true
		}
	}
	if end -= len("key"); !s.hasFold(end, "key") {
		return false
	}
	if oneOf(s.at(end-1), "_-. ") {
		end--
	}
	return s.hasFold(end-3, "api") || s.hasFold(end-6, "access") || s.hasFold(end-7, "private") || s.hasFold(end-6, "secret")
}

// named masks the value in NAME=value, "name": "value" and --name value.
func (s *scanner) named(at int) int {
	end := at
	for end < at+len("rase") && isLetter(s.at(end)) {
		end++
	}
	if isWord(s.at(end)) || !s.secretName(end) {
		return at
	}
	if value, ok := s.assigned(end); ok {
		return s.value(value)
	}
	start := end
	for start > end-64 && isWord(s.at(start-1)) {
		start--
	}
	if value := s.skip(end, isBlank); s.at(start) == '-' && value > end && s.at(value) != '-' {
		return s.value(value)
	}
	return at
}

// assigned finds the value that follows a name and one of = : := =>.
func (s *scanner) assigned(end int) (int, bool) {
	if s.at(end) == '\\' {
		end++
	}
	if oneOf(s.at(end), `"'`) {
		end++
	}
	end = s.skip(end, isBlank)
	switch {
	case s.has(end, "==") || s.has(end, "::"):
		return 0, false
	case s.has(end, ":=") || s.has(end, "=>"):
		end++
	case !oneOf(s.at(end), "=:"):
		return 0, false
	}
	return s.skip(end+1, isBlank), true
}

// value masks one quoted or bare value and returns its end.
func (s *scanner) value(start int) int {
	var end int
	switch c := s.at(start); {
	case c == '"' || c == '\'':
		start++
		for end = start; s.at(end) != c && s.at(end) != '\n'; end++ {
			if s.at(end) == '\\' && s.at(end+1) != '\n' {
				end++
			}
		}
	case s.has(start, `\"`):
		start += 2
		for end = start; !s.has(end, `\"`) && !oneOf(s.at(end), "\"\n"); {
			end++
		}
	case c == '{' || c == '[':
		return start
	default:
		end = s.bareEnd(start)
		if slices.Contains([]string{"null", "nil", "true", "false", "None"}, string(s.text[start:end])) {
			return end
		}
	}
	if !s.reference(start) {
		s.add(start, end)
	}
	return end
}

// bareEnd keeps punctuation inside a value, since passwords hold it, but not at its end.
func (s *scanner) bareEnd(start int) int {
	end := start
	for c := s.at(end); c > ' ' && !oneOf(c, "\"'`"); c = s.at(end) {
		if c == '\\' && oneOf(s.at(end+1), `"nrt`) || c == '&' && s.at(s.skip(end+1, isWord)) == '=' {
			break
		}
		if end++; c == '\\' && s.at(end) == '\\' {
			end++
		}
	}
	for end > start && oneOf(s.text[end-1], ",;)}") {
		end--
	}
	return end
}

// reference reports whether the value at i only names a secret: $VAR, ${VAR} or $(command).
func (s *scanner) reference(i int) bool {
	c := s.at(i + 1)
	return s.at(i) == '$' && (isLetter(c) || oneOf(c, "_{("))
}

// authorization keeps the scheme of an Authorization header and masks the rest.
func (s *scanner) authorization(at int) int {
	if !s.hasFold(at-len("authoriza"), "authorization") {
		return at
	}
	start, ok := s.assigned(at + len("tion"))
	if !ok {
		return at
	}
	word := s.skip(start, func(c byte) bool { return oneOf(c, `\"'`) })
	for _, scheme := range [...]string{"bearer", "basic", "token", "apikey", "bot", "negotiate", "ntlm", "digest"} {
		if end := word + len(scheme); s.hasFold(word, scheme) && isBlank(s.at(end)) {
			return s.value(s.skip(end, isBlank))
		}
	}
	end := s.value(start)
	// An unknown scheme is masked with the credential after it.
	if next := s.skip(end, isBlank); word == start && next > end && s.bareEnd(next)-next >= 12 {
		return s.value(next)
	}
	return end
}

// urlCredentials masks the password in scheme://user:password@host, or a token that stands for the user.
func (s *scanner) urlCredentials(at int) int {
	end := s.skip(at, func(c byte) bool { return c > ' ' && !oneOf(c, "/\"'<>`\\") })
	host := bytes.LastIndexByte(s.text[at:end], '@')
	if host < 0 {
		return at
	}
	colon := bytes.IndexByte(s.text[at:at+host], ':')
	if start := at + colon + 1; (colon >= 0 || host >= 20) && !s.reference(start) {
		s.add(start, at+host)
	}
	return at
}

// userFlag masks the password in curl -u user:password.
func (s *scanner) userFlag(at int) int {
	start := at - 1
	if s.has(at-4, "--user") {
		start = at + 2
	} else if s.at(at-4) != ' ' {
		return at
	}
	start = s.skip(start, func(c byte) bool { return oneOf(c, " =\\\"'") })
	end := s.bareEnd(start)
	colon := bytes.IndexByte(s.text[start:end], ':')
	if colon < 0 || s.reference(start+colon+1) {
		return end
	}
	line := s.text[max(at-1024, 0) : at-1]
	line = line[bytes.LastIndexByte(line, '\n')+1:]
	if bytes.Contains(line, []byte("curl")) || bytes.Contains(line, []byte("wget")) {
		s.add(start+colon+1, end)
	}
	return end
}
