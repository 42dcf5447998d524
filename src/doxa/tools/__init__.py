"""doxa's tools for models: one table, which the proxy and the MCP server share."""
