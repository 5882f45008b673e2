package foreign

// fact is something a span can say about itself.
type fact uint8

const (
	agentName fact = iota
	// entityName names whatever the span is: a tool on a tool span, an agent on an agent span.
	entityName
	// outerAgent is copied down to every span, a sub-agent's too, so it names only the outermost agent.
	outerAgent
	// graphTask is the LangGraph task that a span belongs to. A subgraph's tasks are outer|inner.
	graphTask
	toolName
	toolCallID
	toolStatus
	conversation
	provider
	requestModel
	responseModel
	responseID
	errorType
	inputTokens
	outputTokens
	totalTokens
	cacheRead
	cacheWrite
	// nativeCacheRead and nativeCacheWrite are passed on as the provider counted them, which for
	// Anthropic and Bedrock is beside the input.
	nativeCacheRead
	nativeCacheWrite
	reasoningTokens
	firstChunkSeconds
	firstChunkMillis
	cost
	inputCost
	outputCost
	factCount
)

// dialect is one family of attribute names. A key written attribute#path is a member of the JSON
// text in that attribute.
type dialect struct {
	// kinds gives the attributes that state a span's kind, and what their values mean, in lower case.
	kinds map[string]map[string]Kind
	// facts lists the keys that may hold each fact. The first that is present counts; they are never added.
	facts map[fact][]string
}

// dialects is in order of precedence. No span is assigned to one: libraries mix them freely.
var dialects = []dialect{
	{ // Logfire announces a span that has begun with a copy of it.
		kinds: map[string]map[string]Kind{"logfire.span_type": {"pending_span": Step}},
	},
	{ // Vercel AI SDK up to version 6. Later versions follow the GenAI conventions.
		kinds: map[string]map[string]Kind{"ai.operationId": {
			"ai.generatetext": Agent, "ai.streamtext": Agent, "ai.generateobject": Agent, "ai.streamobject": Agent,
			"ai.generatetext.dogenerate": Model, "ai.streamtext.dostream": Model,
			"ai.generateobject.dogenerate": Model, "ai.streamobject.dostream": Model,
			"ai.embed": Step, "ai.embedmany": Step, "ai.embed.doembed": Embedding, "ai.embedmany.doembed": Embedding,
			"ai.toolcall": Tool,
		}},
	},
	{ // OpenTelemetry GenAI, current names before former ones. Strands follows these.
		kinds: map[string]map[string]Kind{"gen_ai.operation.name": {
			"chat": Model, "text_completion": Model, "generate_content": Model, "embeddings": Embedding,
			"invoke_agent": Agent, "execute_tool": Tool, "invoke_workflow": Workflow,
			"create_agent": Step, "retrieval": Step, "fetch_response": Step, "plan": Step,
			// Vercel AI, Strands and Semantic Kernel add their own.
			"agent_step": Step, "execute_event_loop_cycle": Step, "invoke_swarm": Workflow, "invoke_graph": Workflow,
			"chat.completions": Model, "chat.streaming_completions": Model, "text.completions": Model, "text.streaming_completions": Model,
		}},
		facts: map[fact][]string{
			agentName:     {"gen_ai.agent.name"},
			toolName:      {"gen_ai.tool.name"},
			toolCallID:    {"gen_ai.tool.call.id"},
			toolStatus:    {"gen_ai.tool.status", "tool.status"},
			conversation:  {"gen_ai.conversation.id", "session.id"},
			provider:      {"gen_ai.provider.name", "llm.provider", "gen_ai.system"},
			requestModel:  {"gen_ai.request.model"},
			responseModel: {"gen_ai.response.model"},
			responseID:    {"gen_ai.response.id"},
			errorType:     {"error.type"},
			inputTokens:   {"gen_ai.usage.input_tokens", "gen_ai.usage.prompt_tokens", "gen_ai.response.prompt_tokens"},
			outputTokens:  {"gen_ai.usage.output_tokens", "gen_ai.usage.completion_tokens", "gen_ai.response.completion_tokens"},
			totalTokens:   {"gen_ai.usage.total_tokens"},
			cacheRead: {
				"gen_ai.usage.cache_read.input_tokens", "gen_ai.usage.cache_read_input_tokens", "gen_ai.usage.cache_read_tokens",
				"gen_ai.usage.input_tokens.cached", "gen_ai.usage.cached_tokens",
			},
			cacheWrite: {
				"gen_ai.usage.cache_write.input_tokens", "gen_ai.usage.cache_creation.input_tokens",
				"gen_ai.usage.cache_write_input_tokens", "gen_ai.usage.cache_creation_input_tokens", "gen_ai.usage.cache_write_tokens",
			},
			reasoningTokens: {"gen_ai.usage.reasoning.output_tokens", "gen_ai.usage.reasoning_tokens", "gen_ai.usage.output_tokens.reasoning"},
			cost:            {"gen_ai.usage.cost", "gen_ai.usage.total_cost"},
			inputCost:       {"gen_ai.usage.input_cost"},
			outputCost:      {"gen_ai.usage.output_cost"},

			firstChunkSeconds: {"gen_ai.response.time_to_first_chunk", "gen_ai.client.operation.time_to_first_chunk"},
		},
	},
	{ // OpenInference, with what LangChain puts in its metadata.
		kinds: map[string]map[string]Kind{"openinference.span.kind": {
			"llm": Model, "embedding": Embedding, "agent": Agent, "tool": Tool,
			"chain": Step, "retriever": Step, "reranker": Step, "guardrail": Step, "evaluator": Step, "prompt": Step,
		}},
		facts: map[fact][]string{
			agentName:       {"agent.name"},
			outerAgent:      {"metadata#lc_agent_name"},
			graphTask:       {"metadata#langgraph_checkpoint_ns"},
			entityName:      {"graph.node.name", "graph.node.id"},
			toolName:        {"tool.name"},
			toolCallID:      {"tool.id", "tool_call.id"},
			conversation:    {"metadata#thread_id"},
			provider:        {"llm.system", "metadata#ls_provider"},
			requestModel:    {"llm.request.model_name", "llm.model_name", "embedding.model_name", "llm.invocation_parameters#model"},
			responseModel:   {"llm.response.model_name"},
			inputTokens:     {"llm.token_count.prompt"},
			outputTokens:    {"llm.token_count.completion"},
			totalTokens:     {"llm.token_count.total"},
			cacheRead:       {"llm.token_count.prompt_details.cache_read"},
			cacheWrite:      {"llm.token_count.prompt_details.cache_write"},
			reasoningTokens: {"llm.token_count.completion_details.reasoning"},
			cost:            {"llm.cost.total"},
			inputCost:       {"llm.cost.prompt"},
			outputCost:      {"llm.cost.completion"},
		},
	},
	{ // OpenLLMetry
		kinds: map[string]map[string]Kind{
			"llm.request.type":    {"chat": Model, "completion": Model, "embedding": Embedding},
			"traceloop.span.kind": {"agent": Agent, "tool": Tool, "workflow": Workflow, "task": Step},
		},
		facts: map[fact][]string{
			entityName:      {"traceloop.entity.name"},
			graphTask:       {"traceloop.association.properties.langgraph_checkpoint_ns"},
			conversation:    {"traceloop.association.properties.session_id", "traceloop.association.properties.thread_id"},
			totalTokens:     {"llm.usage.total_tokens"},
			reasoningTokens: {"llm.usage.reasoning_tokens"},
		},
	},
	{ // Vercel AI SDK's own names for what the GenAI conventions leave out, or left out at the time.
		facts: map[fact][]string{
			agentName:     {"ai.telemetry.functionId"},
			toolName:      {"ai.toolCall.name"},
			toolCallID:    {"ai.toolCall.id"},
			conversation:  {"ai.telemetry.metadata.sessionId", "ai.telemetry.metadata.session_id", "ai.telemetry.metadata.conversationId", "ai.telemetry.metadata.threadId"},
			provider:      {"ai.model.provider"},
			requestModel:  {"ai.model.id"},
			responseModel: {"ai.response.model"},
			responseID:    {"ai.response.id"},
			inputTokens:   {"ai.usage.inputTokens", "ai.usage.promptTokens", "ai.usage.tokens"},
			outputTokens:  {"ai.usage.outputTokens", "ai.usage.completionTokens"},
			totalTokens:   {"ai.usage.totalTokens"},
			cacheRead:     {"ai.usage.inputTokenDetails.cacheReadTokens"},
			cacheWrite:    {"ai.usage.inputTokenDetails.cacheWriteTokens"},
			nativeCacheRead: {
				"ai.usage.cachedInputTokens", "ai.response.providerMetadata#openai.cachedPromptTokens",
				"ai.response.providerMetadata#anthropic.cacheReadInputTokens",
			},
			nativeCacheWrite: {
				"ai.response.providerMetadata#anthropic.cacheCreationInputTokens",
				"ai.response.providerMetadata#bedrock.usage.cacheWriteInputTokens",
			},
			reasoningTokens: {"ai.usage.outputTokenDetails.reasoningTokens", "ai.usage.reasoningTokens"},
			cost:            {"ai.response.providerMetadata#openrouter.usage.cost", "ai.response.providerMetadata#gateway.cost"},

			firstChunkMillis: {"ai.response.msToFirstChunk"},
		},
	},
	{ // Pydantic AI, and Logfire's instrumentation of the OpenAI Agents SDK.
		kinds: map[string]map[string]Kind{"logfire.msg_template": {"agent run: {name!r}": Agent, "function: {name}": Tool}},
		facts: map[fact][]string{
			agentName:    {"agent_name"},
			entityName:   {"name"},
			requestModel: {"request_data#model"},
			inputTokens:  {"response_data#usage.prompt_tokens"},
			outputTokens: {"response_data#usage.completion_tokens"},
			cacheRead: {
				"gen_ai.usage.details.cache_read_tokens", "gen_ai.usage.details.cache_read_input_tokens",
				"gen_ai.usage.details.cached_tokens", "gen_ai.usage.details.cached_content_tokens",
				"response#usage.input_tokens_details.cached_tokens", "response_data#usage.prompt_tokens_details.cached_tokens",
			},
			cacheWrite:      {"gen_ai.usage.details.cache_write_tokens", "gen_ai.usage.details.cache_creation_input_tokens"},
			reasoningTokens: {"gen_ai.usage.details.reasoning_tokens", "gen_ai.usage.details.thoughts_tokens", "response#usage.output_tokens_details.reasoning_tokens"},
			cost:            {"operation.cost"},
		},
	},
	{ // Google ADK
		facts: map[fact][]string{
			conversation:    {"gcp.vertex.agent.session_id"},
			inputTokens:     {"gcp.vertex.agent.llm_response#usage_metadata.prompt_token_count"},
			outputTokens:    {"gcp.vertex.agent.llm_response#usage_metadata.candidates_token_count"},
			totalTokens:     {"gcp.vertex.agent.llm_response#usage_metadata.total_token_count"},
			cacheRead:       {"gcp.vertex.agent.llm_response#usage_metadata.cached_content_token_count"},
			reasoningTokens: {"gcp.vertex.agent.llm_response#usage_metadata.thoughts_token_count"},
		},
	},
	{ // LiteLLM
		facts: map[fact][]string{cost: {"gen_ai.cost.total_cost", "litellm.cost.total"}},
	},
}

// notTools begin the names of spans that claim to be tool calls: Google ADK's wrapper around parallel
// calls, and OpenInference's handoff from one OpenAI agent to the next.
var notTools = []string{"execute_tool (merged)", "handoff to "}
