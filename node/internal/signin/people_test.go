package signin_test

import (
	"net/http"
	"net/url"
	"strings"
	"testing"

	"github.com/spillway-gateway/spillway/cluster/catalog"
	"github.com/spillway-gateway/spillway/node/internal/admin"
	"github.com/spillway-gateway/spillway/node/internal/nodetest"
	"github.com/spillway-gateway/spillway/node/internal/signin"
	"github.com/spillway-gateway/spillway/node/internal/signintest"
)

func TestEachStepOfASignInMayReachAnotherNode(t *testing.T) {
	t.Parallel()
	r := newRig(t, 3, "")
	device := r.newDevice()
	for range r.nodes {
		r.want(r.poll(device), 400, signin.Pending)
	}

	// The code is typed, as someone would who has the terminal on another machine.
	browser := signintest.NewBrowser(t, "u1")
	typed := url.Values{"user_code": {" " + strings.ToLower(strings.ReplaceAll(device.UserCode, "-", " "))}}
	r.wantPage(browser.Send("POST", device.URL, typed), 200, "signed in as ada@corp.example")
	first := r.tokens(r.outcome(device))
	r.works(first.AccessToken)
	me := r.me(first.AccessToken)
	if me.Client != "ada@corp.example" || me.Team != "payments" || me.Role != catalog.RoleMember || len(me.Budgets) != 1 || first.ExpiresIn > 3600 {
		t.Errorf("she is %+v, for %d s", me, first.ExpiresIn)
	}
	for _, n := range r.nodes {
		r.want(r.poll(device), 400, "has been used")
		r.wantPage(browser.Send("POST", n.URL+"/device", typed), 400, "has been used")
	}

	// Each renewal reaches another node, and the issuer takes each of its tokens once.
	latest := first
	for range r.nodes {
		latest = r.tokens(r.renew(latest.RefreshToken))
		r.works(latest.AccessToken)
	}

	other := r.signIn("u1")
	r.want(r.post(signin.RevokePath, "token", latest.RefreshToken), 200, "")
	r.refused(first.AccessToken, "sign in again")
	r.refused(latest.AccessToken, "sign in again")
	r.want(r.renew(latest.RefreshToken), 401, signin.InvalidGrant)
	r.works(other.AccessToken)

	r.want(r.Admin("POST", "/clients/ada@corp.example/revoke", ""), 200, "")
	r.refused(other.AccessToken, "was revoked")
	r.want(r.renew(other.RefreshToken), 401, "was revoked")
	r.wantPage(browser.Confirm(r.newDevice().CompleteURL), 403, "was revoked")

	// She may come back, but what was revoked stays so.
	if reply := r.want(r.Admin("POST", "/clients/ada@corp.example/rotate", ""), 200, ""); strings.Contains(reply.Body, `"key`) {
		t.Errorf("a person was given a key: %s", reply.Body)
	}
	r.works(r.signIn("u1").AccessToken)
	r.refused(other.AccessToken, "sign in again")
	r.want(r.Admin("GET", "/audit", ""), 200, "client ada@corp.example (sign-in) from 127.0.0.1")
}

func TestARenewalFollowsTheIssuer(t *testing.T) {
	t.Parallel()
	r := newRig(t, 1, "")
	r.issuer.Behave(signintest.Behaviour{BareIDTokens: true})
	tokens := r.signIn("u1")
	r.want(r.as(tokens.AccessToken, "GET", "/admin/v1/teams", ""), 403, "has the role member")

	r.issuer.SetAccount("u1", "renamed@corp.example", "search-eng", "platform")
	tokens = r.tokens(r.renew(tokens.RefreshToken))
	if me := r.me(tokens.AccessToken); me.Client != "ada@corp.example" || me.Team != "search" || me.Role != catalog.RoleAdmin {
		t.Errorf("after her groups changed she is %+v", me)
	}

	r.issuer.Behave(signintest.Behaviour{Down: []string{"/"}})
	r.want(r.renew(tokens.RefreshToken), 503, signin.Unavailable)
	r.works(tokens.AccessToken)
	r.works("sw_script")

	// The issuer has replaced its token by the time that this renewal fails.
	r.issuer.Behave(signintest.Behaviour{BareIDTokens: true, Down: []string{"/userinfo"}})
	failure := decode[signin.Error](t, r.want(r.renew(tokens.RefreshToken), 503, signin.Unavailable).Body)
	r.issuer.Behave(signintest.Behaviour{})
	tokens = r.tokens(r.renew(failure.RefreshToken))

	key := r.makeKey(tokens, "editor")
	r.issuer.SetAccount("u1", "ada@corp.example", "sales")
	r.want(r.renew(tokens.RefreshToken), 401, "none of the groups")
	r.refused(tokens.AccessToken, "groups have changed")
	r.refused(key, "groups have changed")

	r.issuer.SetAccount("u1", "ada@corp.example", "payments-eng")
	tokens = r.signIn("u1")
	r.works(key)
	r.issuer.Disable("u1")
	r.want(r.renew(tokens.RefreshToken), 401, signin.InvalidGrant)
}

func TestATokenExpiresAndTheAgentIsLetTryAgain(t *testing.T) {
	t.Parallel()
	r := newRig(t, 1, "token_lifetime: 1s")
	token := r.signIn("u1").AccessToken
	if reply := r.refused(token, "has expired"); reply.Header.Get("X-Should-Retry") != "" {
		t.Error("Claude Code is told not to retry, and so would not run its key helper again")
	}
	r.want(r.Admin("POST", "/clients/script/revoke", ""), 200, "")
	if reply := r.refused("sw_script", "key was revoked"); reply.Header.Get("X-Should-Retry") != "false" {
		t.Error("Claude Code would retry a revoked key for minutes")
	}
}

func TestPeopleAreKnownBySubjectAndTakeNobodysName(t *testing.T) {
	t.Parallel()
	r := newRig(t, 1, "")
	for _, c := range []struct{ subject, email, want string }{
		{"u1", "ada@corp.example", "ada@corp.example"},
		{"u2", "ADA@corp.example", "ada@corp.example-2"},
		{"u3", "script", "script-2"},
		{"u4", "<b>Zoë O'Neil</b>", "b-zoë-o-neil-b-"},
		{"auth0|5", "", "auth0-5"},
		{"u6", strings.Repeat("é", 100), strings.Repeat("é", 56)},
		{"u2", "other@corp.example", "ada@corp.example-2"},
	} {
		r.issuer.SetAccount(c.subject, c.email, "payments-eng")
		if got := r.me(r.signIn(c.subject).AccessToken).Client; got != c.want {
			t.Errorf("%s with the address %q is %q, want %q", c.subject, c.email, got, c.want)
		}
	}

	// Whoever gets a removed person's name does not get her tokens' use, nor she theirs.
	tokens := r.signIn("u1")
	r.want(r.Admin("DELETE", "/clients/ada@corp.example", ""), 204, "")
	r.issuer.SetAccount("u7", "ada@corp.example", "platform")
	r.works(r.signIn("u7").AccessToken)
	r.refused(tokens.AccessToken, "sign in again")
	r.want(r.renew(tokens.RefreshToken), 401, signin.InvalidGrant)
}

func (r *rig) makeKey(tokens signin.Tokens, name string) string {
	r.t.Helper()
	return decode[signin.Key](r.t, r.want(r.as(tokens.AccessToken, "POST", signin.KeysPath, `{"name": "`+name+`"}`), 201, "").Body).Key
}

func TestAPersonMakesAndRevokesTheirOwnKeys(t *testing.T) {
	t.Parallel()
	r := newRig(t, 1, "")
	r.issuer.SetAccount("u1", "ada@corp.example", "platform")
	r.issuer.SetAccount("u2", "bob@corp.example", "platform")
	ada, bob := r.signIn("u1"), r.signIn("u2")
	editor, spare := r.makeKey(ada, "editor"), r.makeKey(ada, "spare")
	r.works(editor)
	if me := r.me(editor); me.Client != "ada@corp.example" || me.Role != catalog.RoleMember || me.Expires == 0 {
		t.Errorf("her key is %+v", me)
	}

	for _, credential := range []string{editor, "sw_script"} {
		r.want(r.as(credential, "POST", signin.KeysPath, `{"name": "more"}`), 403, "only a person who has signed in")
	}
	r.want(r.as(ada.AccessToken, "POST", signin.KeysPath, `{"name": "editor"}`), 409, "you have a key named editor")
	r.want(r.as(ada.AccessToken, "POST", signin.KeysPath, `{"name": "a b"}`), 400, "needs a name")
	r.want(r.as(ada.AccessToken, "POST", signin.KeysPath, `{"name": "long", "lifetime": "91d"}`), 400, "at most 90d")
	r.want(r.as(bob.AccessToken, "DELETE", signin.KeysPath+"/editor", ""), 404, "you have no key")
	r.want(r.Admin("PUT", "/clients/ada@corp.example", `{"key": "sw_chosen"}`), 400, "cannot be given to a person")

	// An edit of her client cannot touch what sign-in keeps.
	r.want(r.Admin("PUT", "/clients/ada@corp.example", `{"limits": {"rpm": 500}, "person": {"issuer": "x", "subject": "y"}}`), 200, `"subject": "u1"`)
	r.want(r.as(ada.AccessToken, "DELETE", signin.KeysPath+"/editor", ""), 204, "")
	r.refused(editor, "key was revoked")
	r.works(spare)
	if list := decode[signin.Keys](t, r.as(ada.AccessToken, "GET", signin.KeysPath, "").Body); len(list.Keys) != 1 || list.Keys[0].Key != "" {
		t.Errorf("her keys are %+v", list)
	}
	r.want(r.Admin("POST", "/clients/ada@corp.example/revoke", ""), 200, "")
	r.refused(spare, "key was revoked")
}

func TestAFileNeitherHoldsNorRemovesPeople(t *testing.T) {
	t.Parallel()
	r := newRig(t, 1, "")
	tokens := r.signIn("u1")
	apply := func(file, flags string) nodetest.Reply {
		return r.Admin("POST", "/apply", flags+"\ndocument:"+strings.ReplaceAll("\n"+file, "\n", "\n  "))
	}
	exported := r.Admin("GET", "/export", "").Body
	if strings.Contains(exported, "ada@") || strings.Contains(exported, signintest.ClientSecret) || !strings.Contains(exported, `"builds"`) {
		t.Errorf("the export is %s", exported)
	}
	r.want(r.Admin("POST", "/apply", `{"prune": true, "force": true, "document": `+exported+`}`), 200, `"changes": []`)
	tokens = r.tokens(r.renew(tokens.RefreshToken)) // so the client secret was kept
	r.want(apply(strings.Replace(r.file, "ci: {}", "ci: {}, ada@corp.example: {}", 1), "force: true"), 400, "a file cannot hold people")
	r.want(r.Admin("DELETE", "/teams/payments", ""), 409, "needed by sso")
	r.want(r.Admin("DELETE", "/clients/ci", ""), 409, "needed by workload builds")

	// Her team is renamed. She must not be left with no team, and so with no policy.
	r.want(apply(strings.NewReplacer("{payments:", "{billing:", "team: payments", "team: billing").Replace(r.file), ""), 200, `"applied": true`)
	r.refused(tokens.AccessToken, "team or your groups have changed")
	if me := r.me(r.tokens(r.renew(tokens.RefreshToken)).AccessToken); me.Team != "billing" {
		t.Errorf("she is %+v", me)
	}

	backup := r.Admin("GET", "/cluster/backup", "").Body
	if strings.Contains(backup, signintest.ClientSecret) {
		t.Error("a backup has the client secret in the clear")
	}
	r.want(r.Admin("DELETE", "/sso", ""), http.StatusNoContent, "")
	r.refused(tokens.AccessToken, "no longer takes the issuer")
	r.want(r.post(signin.DeviceAuthorizationPath), 404, "has no sign-in")
	r.want(r.Admin("POST", "/cluster/restore?force=true", backup), 200, "")
	r.works(r.signIn("u1").AccessToken)
}

func TestTheDashboardSignsInByTheIssuer(t *testing.T) {
	t.Parallel()
	r := newRig(t, 3, "")
	r.issuer.SetAccount("u1", "ada@corp.example", "platform")
	r.want(r.Do("GET", "/oauth/options", ""), 200, r.URL+"/oauth/login")
	browser := signintest.NewBrowser(t, "u1")
	browser.StopAt = "/ui/"
	if page := browser.Open(r.URL + "/oauth/login?next=%23/spend"); page.Next != r.URL+"/ui/#/spend" {
		t.Fatalf("the sign-in ends at %+v", page)
	}
	for range r.nodes {
		r.wantPage(browser.Open(r.URL+"/admin/v1/me"), 200, "ada@corp.example")
	}
	r.wantPage(browser.Send("DELETE", r.URL+"/admin/v1/routing", nil), 403, "dashboard's own page")
	r.wantPage(browser.Open(r.URL+"/v1/models"), 401, "no client key")
	r.wantPage(browser.Send("POST", r.URL+"/admin/v1/session", nil, "X-Spillway-Actor", "dashboard"), 401, "signing in takes")
	r.wantPage(browser.Send("DELETE", r.URL+"/admin/v1/session", nil, "X-Spillway-Actor", "dashboard"), 204, "")
	r.wantPage(browser.Open(r.URL+"/admin/v1/me"), 401, "")

	// A client with a role signs in by its key, and its session ends with that.
	r.want(r.Admin("PUT", "/clients/finance", `{"key": "sw_finance", "role": "viewer"}`), 201, "")
	nodetest.Await(t, "finance is signed in", func() bool {
		return browser.Send("POST", r.URL+"/admin/v1/session", nil, "Authorization", "Bearer sw_finance").Status == 200
	})
	nodetest.Await(t, "its session works", func() bool { return strings.Contains(browser.Open(r.URL+"/admin/v1/me").Text, "viewer") })
	r.want(r.Admin("POST", "/clients/finance/revoke", ""), 200, "")
	r.refused("sw_finance", "was revoked")
	r.wantPage(browser.Open(r.URL+"/admin/v1/me"), 401, "was revoked")
}

func TestOnlyAPersonsOwnDashboardMakesKeysWithTheirSession(t *testing.T) {
	t.Parallel()
	r := newRig(t, 1, "")
	r.issuer.SetAccount("u1", "ada@corp.example", "platform")
	ada := r.signIn("u1")
	create := func(credential, site, actor string) nodetest.Reply {
		session := r.cookieOf("POST", "/admin/v1/session", credential)
		return r.Do("POST", signin.KeysPath, `{"name": "editor"}`,
			"Authorization", "", "Cookie", session.Name+"="+session.Value, "Sec-Fetch-Site", site, admin.ActorHeader, actor)
	}
	r.want(create(ada.AccessToken, "same-site", "dashboard"), 403, "own page")
	r.want(create(ada.AccessToken, "", ""), 403, "own page")
	key := decode[signin.Key](t, r.want(create(ada.AccessToken, "same-origin", "dashboard"), 201, "").Body).Key
	r.works(key)
	r.want(create(key, "same-origin", "dashboard"), 403, "only a person who has signed in")
}
