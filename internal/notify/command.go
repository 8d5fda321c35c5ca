package notify

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"strings"
	"time"

	"harness/internal/api"
	"harness/internal/config"
	"harness/internal/logs"
	"harness/internal/proc"
	"harness/internal/redact"
)

const maxText = 2048

// payload is the command's standard input.
type payload struct {
	Version int    `json:"version"`
	Host    string `json:"host"`
	Notice
}

// safeLine makes an agent's words fit for an environment variable and a chat message.
func safeLine(text string) string {
	text = strings.Join(strings.Fields(redact.String(logs.Clean(text))), " ")
	return strings.ToValidUTF8(text[:min(len(text), maxText)], "")
}

func run(ctx context.Context, hook *config.Notify, notice Notice) api.NotifyDelivery {
	ctx, cancel := context.WithTimeout(ctx, hook.Timeout)
	defer cancel()
	result := api.NotifyDelivery{Event: string(notice.Event), Harness: notice.Harness, Result: ResultOK, At: time.Now()}
	err := execute(ctx, hook.Command, notice)
	result.DurationMS = time.Since(result.At).Milliseconds()
	switch {
	case err == nil:
	case errors.Is(ctx.Err(), context.DeadlineExceeded):
		result.Result, result.Error = ResultTimeout, "killed after "+hook.Timeout.String()
	default:
		result.Result, result.Error = ResultError, safeLine(err.Error())
	}
	return result
}

func execute(ctx context.Context, argv []string, notice Notice) error {
	for _, text := range []*string{&notice.Message, &notice.Cause, &notice.Hint, &notice.Tool} {
		*text = safeLine(*text)
	}
	notice.Time = notice.Time.UTC()
	host, _ := os.Hostname() // a notice without it is still worth sending
	input, err := json.Marshal(payload{Version: 1, Host: host, Notice: notice})
	if err != nil {
		return err
	}
	stderr := proc.Head{Limit: 4 * maxText}
	command := proc.Command(ctx, argv...)
	command.Stdin, command.Stderr = bytes.NewReader(append(input, '\n')), &stderr
	command.Env = append(os.Environ(),
		"HARNESS_NOTIFY_EVENT="+string(notice.Event),
		"HARNESS_NOTIFY_HARNESS="+notice.Harness,
		"HARNESS_NOTIFY_HOST="+host,
		"HARNESS_NOTIFY_STATE="+string(notice.State),
		"HARNESS_NOTIFY_MESSAGE="+notice.Message,
	)
	err = command.Run()
	if err == nil || errors.Is(err, exec.ErrWaitDelay) {
		return nil
	}
	if len(stderr.Data) > 0 {
		// An argument is often a secret URL, which a failing curl repeats.
		return fmt.Errorf("%w: %s", err, redact.New(argv[1:]).Append(nil, stderr.Data))
	}
	return err
}
