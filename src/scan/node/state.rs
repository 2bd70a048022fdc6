//! What a contract holds: its code, its storage, and what its functions return.

use alloy_primitives::{Address, B256, hex, keccak256};
use serde_json::json;

use super::http::{Answer, Call};
use super::reply::Bytes;
use super::{Node, Refusal, Remedy};

#[derive(Clone, Copy)]
pub enum Question {
    Code,
    Slot(B256),
    /// The signature of a function without parameters. One that fails returns no bytes.
    Call(&'static str),
}

/// A question about a contract at the end of a block, or of the latest.
pub type Asked = (Address, Question, Option<u64>);
pub type Answers = Vec<Result<Vec<u8>, Refusal>>;

impl Node<'_> {
    /// Most nodes can answer only for recent blocks, and some for none.
    pub fn state(&self, questions: &[Asked]) -> Result<Answers, Refusal> {
        self.ask_all(&Vec::from_iter(questions.iter().map(call))).map(read)
    }

    /// As `state`, for calls that may fail in any words or run out of time. A failure is the
    /// contract's own if the node does answer a call to an address that has no code.
    pub fn calls(&self, questions: &[Asked]) -> Result<Answers, Refusal> {
        let takes_calls = || {
            let nobody = call(&(Address::ZERO, Question::Call("name()"), None));
            self.persist(|| self.ask::<Bytes>(nobody.clone()))
                .map_or_else(|refusal| refusal.remedy == Remedy::Reverted, |bytes| bytes.is_some())
        };
        let is_its_own =
            |refusal: &Refusal| !matches!(refusal.remedy, Remedy::AskSlower(_)) && takes_calls();
        let calls = Vec::from_iter(questions.iter().map(call));
        let answers = read(self.ask_all_unless(&calls, is_its_own)?);
        match answers.iter().find_map(|answer| answer.as_ref().err()) {
            Some(refusal) if !takes_calls() => Err(refusal.clone()),
            _ => Ok(answers),
        }
    }

    /// For each contract and block, whether it had code by then, where the node can say.
    pub fn had_code(&self, asked: &[(Address, u64)]) -> Vec<Option<bool>> {
        let questions = asked.iter().map(|&(address, at)| (address, Question::Code, Some(at)));
        match self.state(&Vec::from_iter(questions)) {
            Ok(codes) => codes.into_iter().map(|code| Some(!code.ok()?.is_empty())).collect(),
            Err(_) => vec![None; asked.len()],
        }
    }
}

fn call(&(address, question, block): &Asked) -> Call {
    let address = hex::encode_prefixed(address);
    let block = block.map_or("latest".into(), |number| format!("{number:#x}"));
    match question {
        Question::Code => ("eth_getCode", json!([address, block])),
        Question::Slot(slot) => ("eth_getStorageAt", json!([address, slot.to_string(), block])),
        Question::Call(signature) => {
            let data = hex::encode_prefixed(&keccak256(signature)[..4]);
            ("eth_call", json!([{"to": address, "data": data}, block]))
        }
    }
}

fn read(answers: Vec<Answer<Bytes>>) -> Answers {
    let read = |answer: Answer<Bytes>| match answer {
        Ok(Some(Bytes(bytes))) => Ok(bytes),
        Ok(None) => Err(Refusal::new(Remedy::Pruned, "the node answered null")),
        Err(refusal) if refusal.remedy == Remedy::Reverted => Ok(Vec::new()),
        Err(refusal) => Err(refusal),
    };
    answers.into_iter().map(read).collect()
}
