//! What each reason code means, who is likely behind it, and what the owner can do.

use std::cmp::Reverse;

use gaptcha_challenge::Reason;
use strum::VariantArray;

use super::counters::SiteCounters;
use super::layout::{DisplayCount, compute_percent};
use crate::admission::RejectionReason;
use crate::wire::ErrorCode;

const VISITOR: &str = "visitor";
const BOT: &str = "bot";
const VISITOR_OR_BOT: &str = "visitor or bot";
const SERVER: &str = "server";
const SETTING: &str = "setting";

/// The reasons of one outcome, most frequent first.
pub(super) struct ReasonTable {
    pub title: &'static str,
    pub rows: Vec<ReasonRow>,
}

pub(super) struct ReasonRow {
    /// The `reason` label in the metrics and the log.
    pub code: String,
    pub count: DisplayCount,
    /// Of the table's total.
    pub percent: u64,
    pub explanation: ReasonExplanation,
}

pub(super) struct ReasonExplanation {
    pub meaning: &'static str,
    pub likely_cause: &'static str,
    pub advice: &'static str,
}

/// Counters outlive upgrades, so they can hold a code that this release does not produce.
const UNKNOWN_REASON: ReasonExplanation = ReasonExplanation {
    meaning: "recorded by another release of Gaptcha",
    likely_cause: "unknown",
    advice: "See the changelog.",
};

pub(super) fn build_reason_tables(counters: &SiteCounters) -> [ReasonTable; 3] {
    let build_table = |title, kind, explain: fn(&str) -> Option<ReasonExplanation>| {
        let total = counters.sum_events(kind).0;
        let rows = counters.sum_by_detail(kind).map(|(code, count)| ReasonRow {
            code: code.into(),
            count: DisplayCount(count),
            percent: compute_percent(count, total),
            explanation: explain(code).unwrap_or(UNKNOWN_REASON),
        });
        let mut rows: Vec<_> = rows.collect();
        rows.sort_by_key(|row| Reverse(row.count));
        ReasonTable { title, rows }
    };
    [
        build_table("Refused", "turned_away:", |code| find_variant(code).map(explain_rejection)),
        build_table("Failed", "failed:", |code| find_variant(code).map(explain_failure)),
        build_table("Abandoned", "left:", |code| match code {
            "closed" => Some(ReasonExplanation {
                meaning: "the dialog or the connection was closed",
                likely_cause: VISITOR,
                advice: "Some of these chose proof of work. If most streams end so, check the \
                         proxy's WebSocket timeout.",
            }),
            _ => explain_stream_error(find_variant(code)?),
        }),
    ]
}

pub(super) fn find_variant<T: VariantArray + Copy + Into<&'static str>>(code: &str) -> Option<T> {
    T::VARIANTS.iter().copied().find(|&variant| variant.into() == code)
}

fn explain_rejection(reason: RejectionReason) -> ReasonExplanation {
    use RejectionReason::*;
    let (likely_cause, advice) = match reason {
        AllowanceEmpty => (VISITOR_OR_BOT, "If the traffic is real, raise the allowance."),
        SubnetShare => {
            (VISITOR_OR_BOT, "For an office or a carrier, add a CIDR rule or raise the allowance.")
        }
        IpLimit | IpNeedsCamera => {
            (BOT, "For a shared address, add a CIDR rule or raise the IP limit.")
        }
        SubnetLimit | SubnetNeedsCamera => {
            (BOT, "For a campus or a carrier, add a CIDR rule or raise the subnet limit.")
        }
        Denied => (SETTING, "Remove the rule if it is too wide."),
        GestureRequired => (SETTING, "Issue a pass code to a visitor who cannot use a camera."),
        WorkMode => (BOT, "No action: the widget does not offer the camera in this mode."),
        IpBackoff => (VISITOR_OR_BOT, "The lockout expires by itself; --max-wait caps it."),
        SubnetBackoff => (BOT, "For a known network, add a CIDR rule that exempts it."),
        NodeStreams => (SERVER, "Add cores or nodes."),
        SubnetStreams => (VISITOR_OR_BOT, "Add cores or nodes, or raise --network-share."),
        IpStreams | RequestRate | IpConnections => (
            BOT,
            "If all visitors are affected, add the proxy to --trusted-proxies so that they do not \
             share one address.",
        ),
        WrongHost => (SETTING, "If the page is yours, add its host to the site."),
    };
    ReasonExplanation { meaning: reason.description(), likely_cause, advice }
}

fn explain_failure(reason: Reason) -> ReasonExplanation {
    let (likely_cause, advice) = match reason {
        Reason::NoHand => (VISITOR, "Usually poor light, or a hand outside the frame."),
        Reason::TimedOut | Reason::Unfinished | Reason::LostRabbit => {
            (VISITOR, "If this is frequent, turn off extra poses and movements.")
        }
        Reason::WrongPoses => (VISITOR_OR_BOT, "No action: backoff slows a bot that guesses."),
        Reason::AspectRatioChanged => (BOT, "No action: a phone is rarely rotated this often."),
        Reason::LowFrameRate => (
            "slow link or server",
            "If this is frequent, check the dropped frames and that --frame-rate is at least 8.",
        ),
        _ => (
            "bot or poor video",
            "A liveness check. A person continues into proof of work unless gestures are required.",
        ),
    };
    ReasonExplanation { meaning: reason.explanation(), likely_cause, advice }
}

fn explain_stream_error(code: ErrorCode) -> Option<ReasonExplanation> {
    let (meaning, likely_cause, advice) = match code {
        ErrorCode::IdleTimeout => (
            "no frame arrived within --client-seconds",
            VISITOR,
            "Usually a hidden tab or a lost connection.",
        ),
        ErrorCode::SlowLink => (
            "frames arrived too slowly to judge",
            VISITOR,
            "The widget offers proof of work instead.",
        ),
        ErrorCode::BadFrame | ErrorCode::BadRequest => {
            ("a frame or message was malformed", BOT, "No action: the widget sends none such.")
        }
        ErrorCode::StreamLimit => {
            ("the stream exceeded its frame or byte limit", BOT, "No action is needed.")
        }
        ErrorCode::Busy => (
            "the stream was evicted, or too many frames were dropped",
            SERVER,
            "Add cores or nodes.",
        ),
        ErrorCode::Unavailable => {
            ("the server was stopping, or its store was down", SERVER, "Check the server's log.")
        }
        _ => return None,
    };
    Some(ReasonExplanation { meaning, likely_cause, advice })
}
