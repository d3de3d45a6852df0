"""Sending alerts to Slack, WeCom, or anything that takes JSON."""

import html
from typing import Any
from urllib.parse import urlsplit

import httpx

from fedenc.common.addresses import is_loopback
from fedenc.common.errors import FedencError, InputError

_HOSTS = {"hooks.slack.com": "slack", "qyapi.weixin.qq.com": "wecom"}
_WECOM_BYTES, _SLACK_CHARACTERS = 2048, 30_000


def check_webhook(url: str) -> None:
    try:
        address = httpx.URL(url)
    except httpx.InvalidURL:
        address = httpx.URL()
    if not (address.host and (address.scheme == "https" or (address.scheme == "http" and is_loopback(address.host)))):
        raise InputError("The webhook must be an https:// URL, or http:// on loopback, because alerts name categories.")


def send_alerts(url: str, form: str | None, found: dict[str, Any]) -> None:
    """The URL holds a secret, so no error quotes more than its host."""
    host = urlsplit(url).hostname or ""
    form = form or _HOSTS.get(host, "json")
    try:
        response = httpx.post(url, json=_payload(form, found), timeout=10, trust_env=not is_loopback(host))
        refusal = response.json().get("errcode") if form == "wecom" and response.is_success else None
        problem = f"status {response.status_code}" if not response.is_success else refusal and f"error {refusal!r:.20}"
    except (httpx.HTTPError, ValueError, AttributeError) as error:
        problem = type(error).__name__
    if problem:
        raise FedencError(f"The alerts did not reach the webhook at {host}: {problem}. Check its URL and format.")


def _payload(form: str, found: dict[str, Any]) -> dict[str, Any]:
    heading = f"fedenc at {found['bank']}: {found['subject']} against release {found['reference']}"
    text = "\n".join([heading, *(alert["message"] for alert in found["alerts"])])
    if form == "slack":
        return {
            "text": html.escape(text[:_SLACK_CHARACTERS], quote=False),
            "mrkdwn": False,
            "parse": "none",
            "unfurl_links": False,
        }
    if form == "wecom":
        # WeCom has no escape, and would take `<@all>` for a mention.
        inert = text.translate({ord("<"): "\uff1c", ord(">"): "\uff1e"})
        return {"msgtype": "text", "text": {"content": inert.encode()[:_WECOM_BYTES].decode(errors="ignore")}}
    return {key: found[key] for key in ("bank", "time", "subject", "reference", "alerts")}
