package testcluster

import (
	"net"
	"testing"
)

func TestPortIsHeldWhileNothingListensOnIt(t *testing.T) {
	var first, second site
	defer first.release()
	defer second.release()
	var port int
	Check(t, first.reserve(&port))
	failsWith(t, second.lock(port), "in use")
}

func TestPortThatAStrangerListensOnIsPassedOver(t *testing.T) {
	stranger, err := net.Listen("tcp", address(0))
	Check(t, err)
	defer stranger.Close()
	var s site
	defer s.release()
	failsWith(t, s.lock(stranger.Addr().(*net.TCPAddr).Port), "in use")
}
