package providers_test

import (
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/spillway-gateway/spillway/providers"
)

const (
	geminiHello = `{"contents":[{"role":"user","parts":[{"text":"hi"}]}]}`
	geminiDelta = `{"candidates":[{"content":{"parts":[{"text":"a"}]}}]}`
	geminiEnd   = `{"candidates":[{"content":{"parts":[{"text":"b"}]},"finishReason":"NOVEL"}]}`
)

// parseGemini parses a request to the model m, by a verb that may have a query.
func parseGemini(t *testing.T, verb, body string) *providers.Request {
	t.Helper()
	verb, query, _ := strings.Cut(verb, "?")
	route, _ := providers.FindRoute("/models/m:" + verb)
	route.Query = query
	r, f := route.Parse(nil, []byte(body))
	if f != nil {
		t.Fatal(f)
	}
	return r
}

func TestGeminiRequestsAreOutlinedInEitherCase(t *testing.T) {
	const signature = "WyJzcHcxX2FhYWFhYWFhX2dfYzJsbiIsIiJd" // ["spw1_aaaaaaaa_g_c2ln",""]
	camel := `{"systemInstruction":{"parts":[{"text":"Be brief."}]},"serviceTier":"flex","tools":[{"functionDeclarations":[{"name":"read"}]}],
		"generationConfig":{"maxOutputTokens":70,"candidateCount":2,"thinkingConfig":{"thinkingLevel":"HIGH"}},"contents":[{"parts":[{"text":"Look."}]},
		{"role":"model","parts":[{"functionCall":{"name":"read"},"thoughtSignature":"` + signature + `"}]},
		{"role":"user","parts":[{"functionResponse":{"name":"read","parts":[{"inlineData":{"mimeType":"image/png","data":"` + strings.Repeat("A", 1<<20) + `"}}]}}]}]}`
	snake := strings.NewReplacer("mI", "m_i", "eT", "e_t", "nD", "n_d", "nC", "n_c", "xOutputT", "x_output_t", "eC", "e_c", "gC", "g_c", "gL", "g_l", "tS", "t_s", "nR", "n_r", "eD", "e_d")
	for _, body := range []string{camel, snake.Replace(camel)} {
		r := parseGemini(t, "generateContent", body)
		issuer, _ := r.Issuer()
		same(t, "the issuer", issuer, issuerA)
		same(t, "the cap and the choices", [2]int64{r.MaxOutput(), r.Choices()}, [2]int64{70, 2})
		same(t, "the mode", r.Mode(), "flex")
		same(t, "tools, vision and hard thinking", r.UsesTools() && r.UsesVision() && r.ThinksHard(), true)
		same(t, "the image counts as one", r.InputTokens() > 1600 && r.InputTokens() < 1800, true)
		same(t, "the gist", r.Gist().Words+strings.Join(r.Gist().Tools, ""), "Look.read")
	}
}

func TestAGeminiStreamIsEventsOrAnArray(t *testing.T) {
	whole, cut := streams("data: "+geminiDelta+"\r\n\r\n", "data: "+geminiEnd+"\r\n\r\ndata: [DONE]\n\n"), streams("data: "+geminiDelta+"\n\n")
	const failure = `{"error":{"code":503,"message":"the reply from lab ended before it was complete","status":"UNAVAILABLE"}}` + "\n"
	for _, c := range []struct {
		query             string
		upstream          http.HandlerFunc
		contentType, want string
	}{
		{"alt=sse", whole, "text/event-stream", "data: " + geminiDelta + "\n\ndata: " + geminiEnd + "\n\n"},
		{"alt=sse", cut, "text/event-stream", "data: " + geminiDelta + "\n\n" + failure},
		{"", whole, "application/json", "[" + geminiDelta + ",\n" + geminiEnd + "]"},
		{"", cut, "application/json", "[" + geminiDelta + ",\n" + failure + "]"},
	} {
		u := newUpstream(t, c.upstream)
		o := serve(t, u.provider(t, providers.Config{Name: "lab", Protocol: providers.Gemini}), parseGemini(t, "streamGenerateContent?"+c.query, geminiHello), attempt("g"))
		same(t, "the stream", o.Body.String(), c.want)
		holds(t, o.Header().Get("Content-Type"), c.contentType)
		same(t, "the call", u.only(t).uri+u.only(t).body, "/v1beta/models/g:streamGenerateContent?alt=sse"+geminiHello)
	}
}

func TestAnArrayThatWasKeptAliveIsStillJSON(t *testing.T) {
	w := httptest.NewRecorder()
	out := providers.NewResponder(w, parseGemini(t, "streamGenerateContent", geminiHello), providers.ResponderConfig{OpenNow: true})
	out.Close()
	same(t, "it is valid, and began with a keep-alive", json.Valid(w.Body.Bytes()) && strings.HasPrefix(w.Body.String(), "\n\n["), true)
}

func TestGeminiErrorsTellItsClientsWhatToDo(t *testing.T) {
	for want, f := range map[string]*providers.Failure{
		`429,"message":"m","status":"RESOURCE_EXHAUSTED","details":[{"@type":"type.googleapis.com/google.rpc.RetryInfo","retryDelay":"30s"}]}}`: {Class: providers.Throttled, RetryAfter: time.Minute},
		`429,"message":"m (remaining limit: 0)","status":"RESOURCE_EXHAUSTED"}}`:                                                                {Class: providers.BudgetSpent},
		`400,"message":"prompt is too long: m. The input token count exceeds the maximum`:                                                       {Class: providers.Overflow},
		`401,"message":"m","status":"UNAUTHENTICATED"}}`:                                                                                        {Class: providers.Unauthenticated},
		`503,"message":"m","status":"UNAVAILABLE"}}`:                                                                                            {Class: providers.Unavailable},
	} {
		w := httptest.NewRecorder()
		f.Message = "m"
		providers.WriteFailure(w, providers.Gemini, f)
		holds(t, w.Body.String(), `{"error":{"code":`+want)
	}
}

func TestGeminiCountsAndEmbeddingsReachEveryUpstream(t *testing.T) {
	const (
		contents = `"contents":[{"role":"user","parts":[{"text":"hi"}]}]`
		wrapped  = `{"generate_content_request":{"model":"models/m",` + contents + `,"toolConfig":{}}}`
		one      = `{"content":{"parts":[{"text":"a"}]},"taskType":"CLUSTERING","outputDimensionality":1}`
		batch    = `{"requests":[{"model":"models/other","content":{"parts":[{"text":"a"}]}},{"content":{"parts":[{"text":"b"}]}}]}`
	)
	google, openAI, anthropic := providers.Config{Profile: "google"}, providers.Config{Profile: "openai"}, providers.Config{Profile: "anthropic"}
	for _, c := range []struct {
		config                          providers.Config
		verb, body, sent, answer, reply string
	}{
		{google, "countTokens", wrapped, `:countTokens {"generateContentRequest":{"model":"models/g",` + contents + `,"toolConfig":{}}}`, `{"totalTokens":5,"novel":1}`, `{"totalTokens":5,"novel":1}`},
		{google, "countTokens", geminiHello, `:countTokens {"generateContentRequest":{` + contents + `,"model":"models/g"}}`, `{"totalTokens":5}`, `{"totalTokens":5}`},
		{anthropic, "countTokens", wrapped, `/count_tokens {"model":"g"`, `{"input_tokens":5}`, `{"totalTokens":5}`},
		{google, "embedContent", one, `:batchEmbedContents {"requests":[` + one[:len(one)-1] + `,"model":"models/g"}]}`, `{"embeddings":[{"values":[1]}]}`, `{"embedding":{"values":[1]}}`},
		{google, "batchEmbedContents", batch, `[{"model":"models/g","content"`, `{"embeddings":[{},{}]}`, `{"embeddings":[{},{}]}`},
		{openAI, "embedContent", one, `/embeddings {"model":"g","input":["a"],"dimensions":1}`, `{"data":[{"embedding":[1]}]}`, `{"embedding":{"values":[1]}}`},
		{openAI, "batchEmbedContents", batch, `"input":["a","b"]}`, `{"data":[{"index":1,"embedding":[2]},{"index":0,"embedding":[1]}]}`, `{"embeddings":[{"values":[1]},{"values":[2]}]}`},
		{openAI, "batchEmbedContents", batch, `"input":["a","b"]}`, `{"data":[{"embedding":[1]}]}`, "it has 1 embeddings for 2 texts"},
	} {
		u := newUpstream(t, answer(http.StatusOK, c.answer))
		o := serve(t, u.provider(t, c.config), parseGemini(t, c.verb, c.body), attempt("g"))
		holds(t, u.only(t).uri+" "+u.only(t).body, c.sent)
		holds(t, o.Body.String(), c.reply)
	}
}

func TestGeminiRequestsMeanTheSameInEverySpelling(t *testing.T) {
	const plain = `{"contents":[{"parts":[{"text":"hi"}]}],"toolConfig":{"functionCallingConfig":{"mode":"ANY"}},
		"generationConfig":{"maxOutputTokens":2000,"candidateCount":1,"temperature":0.5,"topK":40,"seed":7,"responseModalities":["TEXT"],"thinkingConfig":{"thinkingBudget":0}},
		"tools":[{"functionDeclarations":[{"name":"read","parameters":{"type":"OBJECT","required":["n"],
			"properties":{"n":{"type":"INTEGER","minimum":1},"m":{"type":"ARRAY","maxItems":3,"items":{"type":"STRING","enum":["a"]}}}}}]}]}`
	const free = `{"contents":{"parts":{"text":"hi"}},"toolConfig":{"functionCallingConfig":{"mode":2}},"serviceTier":0,
		"generationConfig":{"maxOutputTokens":"2e3","candidateCount":1.0,"temperature":"0.5","topK":40.0,"seed":"7","responseModalities":1,"thinkingConfig":{"thinkingBudget":"0","thinkingLevel":0}},
		"tools":{"functionDeclarations":{"name":"read","parameters":{"type_":6,"required":"n",
			"properties":{"n":{"type":3,"minimum":"1"},"m":{"type":5,"maxItems":"3","items":{"type":1,"enum":"a"}}}}}}}`
	for _, protocol := range []providers.Protocol{providers.Messages, providers.Chat, providers.Responses} {
		sent := func(body string) string {
			u, r := newUpstream(t, answer(http.StatusServiceUnavailable, "{}")), parseGemini(t, "generateContent", body)
			serve(t, u.speaking(t, protocol), r, attempt("g"))
			return fmt.Sprint(r.UsesTools(), r.MaxOutput(), r.Mode(), cacheKey.ReplaceAllString(u.only(t).body, ""))
		}
		same(t, "the request", sent(free), sent(plain))
	}
}

var cacheKey = regexp.MustCompile(`"prompt_cache_key":"[^"]*"`)

func TestWhatAGeminiRequestCannotMeanIsNamed(t *testing.T) {
	for config, want := range map[string]string{
		`"maxOutputTokens":1.5`:                `/generationConfig/maxOutputTokens\" has the wrong type`,
		`"maxOutputTokens":"many"`:             `/generationConfig/maxOutputTokens\" has the wrong type`,
		`"responseModalities":[true]`:          `/generationConfig/responseModalities/0\" has the wrong type`,
		`"responseModalities":[2]`:             "a reply of images or audio",
		`"responseMimeType":"text/x.enum"`:     "needs a responseSchema with an enum",
		`"thinkingConfig":{"thinkingLevel":3}`: "effort",
	} {
		u := newUpstream(t, answer(http.StatusOK, `{"choices":[{"message":{"content":"a"},"finish_reason":"stop"}]}`))
		r := parseGemini(t, "generateContent", `{"generationConfig":{`+config+`},`+geminiHello[1:])
		o := serve(t, u.speaking(t, providers.Chat), r, attempt("g"))
		holds(t, o.Body.String()+o.Header().Get("X-Spillway-Omitted"), want)
	}
}

func TestAnEnumIsEnforcedAsAnObjectAndAnsweredBare(t *testing.T) {
	body := `{"generationConfig":{"responseMimeType":"text/x.enum","responseSchema":{"type":"STRING","enum":["Brass","Wind"]}},` + geminiHello[1:]
	for verb, upstream := range map[string]http.HandlerFunc{
		"generateContent": answer(http.StatusOK, `{"choices":[{"message":{"content":"{\"value\":\"Wind\"}"},"finish_reason":"stop"}]}`),
		"streamGenerateContent?alt=sse": streams(`data: {"choices":[{"delta":{"content":"{\"value\":\"Wi"}}]}`+"\n\n",
			`data: {"choices":[{"delta":{"content":"nd\"}"},"finish_reason":"stop"}]}`+"\n\ndata: [DONE]\n\n"),
	} {
		u := newUpstream(t, upstream)
		o := serve(t, u.speaking(t, providers.Chat), parseGemini(t, verb, body), attempt("g"))
		holds(t, u.only(t).body, `"response_format":{"type":"json_schema"`, `"properties":{"value":{"type":"string","enum":["Brass","Wind"]}}`)
		holds(t, o.Body.String(), `"parts":[{"text":"Wind"}]`)
		same(t, "texts", strings.Count(o.Body.String(), `"text"`), 1)
	}
}
