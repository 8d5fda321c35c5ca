// Package remote reaches the daemon of another machine. The system's ssh runs harness there as a
// bridge, and every connection to its socket is a stream inside that one login.
package remote

import (
	"encoding/base64"
	"encoding/json"
	"errors"
	"io"

	"github.com/hashicorp/yamux"

	"harness/internal/problem"
)

// Verb is the hidden verb that ssh runs.
const Verb = "stdio-bridge"

// greeting ends whatever a login script prints. The line goes on with a Login, and streams follow it.
const greeting = "harness-bridge 1 "

// An Order tells the far end what to do. It travels as one word that no shell interprets.
type Order struct {
	Socket string   `json:"socket,omitempty"`
	Args   []string `json:"args,omitempty"` // a command line to run, in place of bridging
	Host   string   `json:"host,omitempty"` // as the caller names it, for hints
	JSON   bool     `json:"json,omitempty"`
}

func (o Order) word() string {
	data, _ := json.Marshal(o) // it holds only strings and a bool
	return base64.RawURLEncoding.EncodeToString(data)
}

// ParseOrder reads the argument of Verb.
func ParseOrder(word string) (o Order, err error) {
	data, err := base64.RawURLEncoding.DecodeString(word)
	if err != nil || json.Unmarshal(data, &o) != nil {
		return o, errors.New(Verb + " is for harness --host to run")
	}
	return o, nil
}

// Login is where ssh lands on the host. It stands in for the caller's shell.
type Login struct {
	Dir string   `json:"dir"`
	Env []string `json:"env"`
}

// dialed is the first line of each stream: whether the bridge has reached the daemon.
type dialed struct {
	Error *problem.Error `json:"error,omitempty"`
}

type pipes struct {
	io.Reader
	io.WriteCloser
}

func streams() *yamux.Config {
	c := yamux.DefaultConfig()
	c.LogOutput, c.EnableKeepAlive = io.Discard, false
	c.MaxStreamWindowSize = 4 << 20 // so that a long log does not wait for a round trip each 256 KiB
	return c
}
