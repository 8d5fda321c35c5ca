package main

import "fmt"

// filledMark ends the output of a filler.
const filledMark = "log-is-filled"

// filler is a script that prints a small log, or more than a log's retention, and then sleeps.
func (b *bench) filler(large bool) string {
	sample, _ := b.sample(shapes()[0])
	fill := "head -n 300 " + sample
	if large {
		fill = fmt.Sprintf("cat %[1]s %[1]s %[1]s %[1]s", sample)
	}
	return fill + "; echo " + filledMark + "; exec sleep 3600"
}

func measureLogs(b *bench) {
	h := b.instance(resident("tiny", b.filler(false)) + resident("full", b.filler(true))).start()
	h.run("wait", "full", "--text", filledMark)
	b.settle(h.daemon)
	tails := interleave(100, h.timing(filledMark, "logs", "full", "--lines", "200"), h.timing(filledMark, "logs", "tiny", "--lines", "200"))
	b.compare("`logs --lines 200` at full retention", tails[0].median(), "a tiny log", tails[1].median(), same())
}
