"""A stand-in model for the sales job. It decides from the history alone, so it can be resumed."""

import json

from toolhand.testing import call


def sales_model(request):
    results = [m["content"] for m in request["messages"] if m["role"] == "tool"]
    if not results:
        return call("describe_database")
    if len(results) == 1:
        return [
            call("query_database", sql="SELECT sum(yuan) FROM sales"),
            call("query_database", sql="SELECT email FROM staff WHERE title = '销售总监'"),
        ]
    if len(results) == 3:
        (total,), to = (json.loads(result.splitlines()[1]) for result in results[1:])
        return call("send_email", to=to, subject="销售数据", body=f"合计 {total} 元")
    return "已发送。" if results[-1].startswith("Sent") else "未发送。"
