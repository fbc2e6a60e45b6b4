"""The workloads that lead the README. They also get their peak memory, and a run under glibc."""

# For each label, how its table's title starts, and its row.
HEADLINES = {
    "GCN, Tolokers": ("Whole models", "GCN, Tolokers"),
    "GraphSAGE, Tolokers": ("Whole models", "GraphSAGE, Tolokers"),
    "GAT, Tolokers": ("Two-layer models", "GATConv, Tolokers, Graph"),
    "GCN, PubMed": ("Whole models", "GCN, PubMed"),
    "GraphSAGE, PubMed": ("Whole models", "GraphSAGE, PubMed"),
    "GAT, PubMed": ("Two-layer models", "GATConv, PubMed, Graph"),
    "token_logprobs": ("token_logprobs", "token_logprobs"),
    "token_logprobs with entropy": ("token_logprobs", "token_logprobs with entropy"),
    "sample, top-p": ("sample", "top-p 0.9, B=32"),
    "sample, top-k and top-p": ("sample", "top-k 50, top-p 0.9, B=32"),
    "graph_softmax, PubMed": ("Graph softmax:", "PubMed, with backward"),
    "fast_softmax": ("Packed softmax", "fast_softmax, short"),
    "fast_softmax_grad": ("Packed softmax", "fast_softmax_grad, short"),
    "unpad_input": ("Padding", "unpad_input"),
    "repeat": ("repeat", "[1024, 1, 32, 1] by [1, 1, 1, 2]"),
    "topp_sample": ("Sampling", "topp_sample, [32, 262144], beside a count"),
}


def label_of(title: str, row: str) -> str | None:
    found = (key for key, at in HEADLINES.items() if title.startswith(at[0]) and row == at[1])
    return next(found, None)
