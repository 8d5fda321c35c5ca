package main

import "time"

// measureEcho times a key from an attached terminal to a guest that prints it, and back.
func measureEcho(b *bench) {
	const echo = "stty raw -echo; printf ready; exec cat"
	sample, _ := b.sample(shapes()[1])
	flood := "while :; do cat " + sample + "; done"
	h, tmux := b.instance(resident("guest", echo)).start(), b.tmux()
	tmux.run("new-session", "-d", "-s", "guest", echo)
	ours := b.typist(b.terminal(h.command("attach", "guest"), guestRows+1))
	theirs := b.typist(b.terminal(tmux.command("attach", "-t", "guest"), guestRows+1))

	quiet := interleave(1000, ours, theirs)
	b.compare("keystroke, p50", quiet[0].median(), "tmux", quiet[1].median(), atMostTimes(1))

	var flooded [2]samples
	for range 3 {
		h.run("run", "--detach", "--name", "flood", "sh", "-c", flood)
		flooded[0] = append(flooded[0], repeat(300, ours)...)
		h.run("rm", ask[[]struct{ Name string }](h, "list")[1].Name)
		tmux.run("new-session", "-d", "-s", "flood", flood)
		flooded[1] = append(flooded[1], repeat(300, theirs)...)
		tmux.run("kill-session", "-t", "flood")
	}
	b.compare("keystroke beside a flood, p99", millis(flooded[0].percentile(99)), "tmux", millis(flooded[1].percentile(99)), atMost(5, "ms"))
}

// typist's trial is one key, typed after a pause in which every process goes back to sleep.
func (b *bench) typist(t *terminal) trial {
	t.awaitText("ready")
	t.drain(300 * time.Millisecond)
	typed := 0
	return func() time.Duration {
		const perLine = 60
		if typed%perLine == 0 {
			t.press("\r\n")
			t.drain(10 * time.Millisecond)
		}
		key := string(rune('А' + typed%perLine)) // Cyrillic is in no escape sequence or status bar
		typed++
		t.drain(time.Millisecond)
		return timed(func() {
			t.press(key)
			t.awaitText(key)
		})()
	}
}
