package mcp

import (
	"fmt"
	"net"
	"net/http"
	"net/netip"
	"net/url"
	"strings"

	"github.com/spillway-gateway/spillway/providers"
)

// checkOrigin refuses a call from another site's page, as the protocol demands.
func checkOrigin(r *http.Request) *providers.Failure {
	origin := r.Header.Get("Origin")
	if origin == "" || mayCall(origin, r) {
		return nil
	}
	return &providers.Failure{Class: providers.Forbidden, Message: fmt.Sprintf(
		"a page at %.100q may not call the tools; serve it from localhost or from the gateway's own https address, "+
			"or have a proxy that trusts it remove the Origin header", origin)}
}

func mayCall(origin string, r *http.Request) bool {
	page, err := url.Parse(origin)
	switch {
	case err != nil, page.Scheme == "": // A page that hides its site says "null".
		return false
	case page.Scheme != "http" && page.Scheme != "https": // an editor, or an extension of a browser
		return true
	case isLoopback(page.Hostname()):
		return true
	}
	// A proxy may have changed the Host, but not what the browser says.
	ownSite := strings.EqualFold(page.Host, r.Host) || r.Header.Get("Sec-Fetch-Site") == "same-origin"
	// Any site can point its own name at loopback, but a certificate would give it away.
	mayBeRebound := page.Scheme == "http" && cameByLoopback(r)
	return ownSite && !mayBeRebound
}

func isLoopback(host string) bool {
	address, _ := netip.ParseAddr(host) // A name gives the zero address.
	return address.IsLoopback() || host == "localhost" || strings.HasSuffix(host, ".localhost")
}

func cameByLoopback(r *http.Request) bool {
	local, ok := r.Context().Value(http.LocalAddrContextKey).(*net.TCPAddr)
	return ok && local.IP.IsLoopback()
}
