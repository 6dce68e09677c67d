package simulator

import (
	"cmp"
	"fmt"
	"net/http"
	"regexp"
	"strings"
)

var (
	invokePath = regexp.MustCompile(`^/model/([^/]+)/invoke(-with-response-stream)?$`)
	// bedrockID splits an id into its geography, its vendor, the model, and the date and version.
	bedrockID = regexp.MustCompile(`^(?:(global|us|us-gov|eu|jp|au|apac)\.)?([a-z]+)\.(.+?)((?:-20\d{6})?-v1(?::0)?)?$`)
	// beforeMessages matches the Claude models that came before Bedrock's Messages route.
	beforeMessages = regexp.MustCompile(`^claude-(sonnet-4-|opus-4-[56])`)
	onOpenAIPath   = regexp.MustCompile(`^(openai\.gpt-\d|xai\.|google\.gemma-4)`)
)

// atBedrock serves both endpoints on one host. A signature says which is meant, and
// without one the route or the form of the id does.
func (a *arrival) atBedrock() *refusal {
	plainPath := strings.HasPrefix(a.req.URL.Path, "/v1/")
	a.route = a.plainRoute("/openai/v1")
	if plainPath {
		a.route = a.plainRoute("/v1")
	}
	invoke := invokePath.FindStringSubmatch(a.req.URL.EscapedPath())
	if invoke != nil {
		a.Model = a.req.URL.Path[len("/model/"):strings.LastIndexByte(a.req.URL.Path, '/')]
		a.route = route{op: opGenerate, protocol: messagesProtocol, model: a.Model, stream: invoke[2] != "", bodyFields: "anthropic_version anthropic_beta", invoked: true}
	}
	service, r := a.checkSignature()
	switch {
	case r != nil || a.route.op == opUnknown:
		return r
	case invoke != nil && a.req.Header.Get("X-Api-Key") != "":
		return awsRefusal(badKey, 403, "AccessDeniedException", "Authorization header is missing")
	case a.route.op == opListModels && (!plainPath || service == "bedrock"):
		return awsRefusal(notFound, 404, "UnknownOperationException", "")
	case a.route.op == opListModels, a.route.op == opStored:
		return nil
	}

	id := bedrockID.FindStringSubmatch(a.Model[strings.LastIndexByte(a.Model, '/')+1:])
	if model, deployed := a.config.Deployments[a.Model]; deployed {
		id = []string{"", "global", "anthropic", model, versionOnRuntime(model)}
	}
	if id == nil || !a.run(id[3]) || a.runsClaude() != (id[2] == "anthropic") {
		return awsRefusal(notFound, 400, "ValidationException", "The provided model identifier is invalid.")
	}
	if service == "bedrock" || service == "" && (invoke != nil || id[1]+id[4] != "") {
		r = a.onRuntime(id[1], id[4], plainPath)
	} else {
		r = a.onMantle(id[1]+id[4] != "", plainPath)
	}
	switch {
	case r != nil:
		return r
	case a.runsClaude() != (a.route.protocol == messagesProtocol):
		return &refusal{outcome: notFound, status: 400, message: fmt.Sprintf("The model '%s' does not support the '%s' API", a.Model, a.req.URL.Path)}
	case a.runsClaude() && a.refusedBeta() != "":
		return awsRefusal(invalid, 400, "ValidationException", "invalid beta flag")
	}
	return nil
}

func (a *arrival) onMantle(runtimeID, plainPath bool) *refusal {
	switch {
	case a.route.invoked:
		return awsRefusal(notFound, 404, "UnknownOperationException", "")
	case runtimeID || beforeMessages.MatchString(a.runs) || strings.Contains(a.runs, "-202"):
		return &refusal{outcome: notFound, status: 404, message: "The model '" + a.Model + "' does not exist"}
	case a.route.protocol != messagesProtocol && plainPath == onOpenAIPath.MatchString(a.Model):
		return &refusal{outcome: notFound, status: 400, message: "model `" + a.Model + "` isn't supported on this route"}
	}
	return nil
}

// versionOnRuntime returns what follows a Claude model's name at the runtime endpoint.
func versionOnRuntime(model string) string {
	if date := claudeDate(model); date != "" {
		return "-" + date + "-v1:0"
	}
	return map[string]string{"claude-opus-4-6": "-v1"}[model]
}

func (a *arrival) onRuntime(geography, version string, plainPath bool) *refusal {
	region := map[string]string{"us": "us-", "us-gov": "us-gov-", "eu": "eu-", "jp": "ap-northeast-", "au": "ap-southeast-", "apac": "ap-"}[geography]
	needsInvoke := strings.HasPrefix(a.Model, "arn:") || beforeMessages.MatchString(a.runs)
	switch {
	case plainPath || a.route.op != opGenerate:
		return awsRefusal(notFound, 404, "UnknownOperationException", "")
	case a.runsClaude() && version != versionOnRuntime(a.runs), !strings.HasPrefix(cmp.Or(a.config.Region, region), region), needsInvoke && !a.route.invoked:
		return awsRefusal(notFound, 400, "ValidationException", "The provided model identifier is invalid.")
	case geography == "" && a.rules.strict:
		return awsRefusal(notFound, 400, "ValidationException", "Invocation of model ID "+a.Model+
			" with on-demand throughput isn’t supported. Retry your request with the ID or ARN of an inference profile that contains this model.")
	case !a.route.invoked:
		return nil
	}
	// InvokeModel reads the betas from the body alone.
	a.betas = []string{}
	for _, beta := range a.root.get("anthropic_beta").list() {
		a.betas = append(a.betas, beta.str())
	}
	invoked := *a.rules
	invoked.errorBody = func(r *refusal) string { return awsErrorBody(awsException(r.status), r.message) }
	a.rules = &invoked
	switch version := a.root.get("anthropic_version").str(); {
	case version != "bedrock-2023-05-31" && version != anthropicSecondVersion:
		return &refusal{outcome: invalid, message: "anthropic_version: Field required"}
	case a.root.get("model", "stream") != nil:
		return &refusal{outcome: invalid, message: a.root.get("model", "stream").name + ": Extra inputs are not permitted"}
	}
	return nil
}

func awsRefusal(o outcome, status int, exception, message string) *refusal {
	return &refusal{outcome: o, status: status, message: cmp.Or(message, exception), body: awsErrorBody(exception, message)}
}

func awsErrorBody(exception, message string) string {
	return fmt.Sprintf(`{"__type":%q,"message":%s}`, exception, quote(message))
}

func awsException(status int) string {
	switch status {
	case http.StatusUnauthorized, http.StatusForbidden:
		return "AccessDeniedException"
	case http.StatusNotFound:
		return "ResourceNotFoundException"
	case http.StatusTooManyRequests:
		return "ThrottlingException"
	case http.StatusInternalServerError:
		return "InternalServerException"
	case http.StatusServiceUnavailable, statusOverloaded:
		return "ServiceUnavailableException"
	}
	return "ValidationException"
}
