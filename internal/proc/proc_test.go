package proc

import (
	"bufio"
	"context"
	"io"
	"slices"
	"testing"
)

func TestACommandsWholeTreeIsSeenAndKilled(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	cmd := Command(ctx, "sh", "-c", "(sleep 60 & echo started; wait) & wait")
	out, err := cmd.StdoutPipe()
	if err == nil {
		err = cmd.Start()
	}
	if err == nil {
		_, err = bufio.NewReader(out).ReadString('\n')
	}
	if err != nil {
		t.Fatal(err)
	}
	tree := slices.Collect(Tree(cmd.Process.Pid))
	if len(tree) != 3 || tree[0] != cmd.Process.Pid || StartTime(tree[2]) == "" {
		t.Fatalf("the tree is %v", tree)
	}
	cancel()
	if _, err := io.ReadAll(out); err != nil { // it ends when the last of them has gone
		t.Fatal(err)
	}
	if cmd.Wait() == nil || StartTime(tree[0]) != "" {
		t.Error("it was not killed")
	}
}

func TestHeadTellsFullFromOver(t *testing.T) {
	head := Head{Limit: 3}
	for i, text := range []string{"ab", "c", "d"} {
		if n, _ := io.WriteString(&head, text); n != len(text) || head.Over != (i == 2) {
			t.Errorf("after %q: wrote %d, %+v", text, n, head)
		}
	}
	if string(head.Data) != "abc" {
		t.Errorf("kept %q", head.Data)
	}
}
