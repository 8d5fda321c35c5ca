package reconcile

import (
	"net"
	"os"
	"slices"
	"strings"
	"time"

	"harness/ledger"
)

// networkPatience bounds how long a catch-up run waits for the network after a boot or a resume.
const networkPatience = time.Minute

// awaitsNetwork holds a catch-up run back while the host is offline.
// A user manager has no network-online.target to order it after.
func (f *Fleet) awaitsNetwork(m *member, fired firing, now time.Time) bool {
	if fired.Trigger != ledger.TriggerCatchUp || now.Sub(fired.At).Abs() >= networkPatience || !f.Offline() {
		return false
	}
	m.wakeAt(now.Add(time.Second))
	return true
}

// Offline reports whether the host has a network card but no way out yet.
func Offline() bool { return hasCard() && !hasDefaultRoute() }

func hasCard() bool {
	cards, _ := net.Interfaces() // none, if they cannot be listed
	return slices.ContainsFunc(cards, func(card net.Interface) bool { return len(card.HardwareAddr) == 6 })
}

func hasDefaultRoute() bool {
	v4, _ := os.ReadFile("/proc/net/route") // a missing table holds no route
	for line := range strings.Lines(string(v4)) {
		if fields := strings.Fields(line); len(fields) > 1 && fields[1] == "00000000" {
			return true
		}
	}
	v6, _ := os.ReadFile("/proc/net/ipv6_route")
	for line := range strings.Lines(string(v6)) {
		if fields := strings.Fields(line); len(fields) == 10 && fields[1] == "00" && fields[9] != "lo" {
			return true
		}
	}
	return false
}
