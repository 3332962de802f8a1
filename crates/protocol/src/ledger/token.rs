//! A token's canister id, symbol and decimals, generated or read from `--multi-tokens`.

use std::str::FromStr;

use ic_principal::Principal;

/// ckBTC's ledger, `mxzaz-hqaaa-aaaar-qaada-cai`. Generated tokens count up from it.
const FIRST_CANISTER: u64 = 0x0230_0006;
const DEFAULT_DECIMALS: u8 = 8;
const MAX_SYMBOL_CHARS: usize = 32;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Token {
    pub canister_id: Principal,
    pub symbol: String,
    pub decimals: u8,
}

impl Token {
    pub fn numbered(number: usize) -> Self {
        let mut id = [1; 10];
        id[..8].copy_from_slice(&(FIRST_CANISTER + number as u64).to_be_bytes());
        let symbol = match number {
            0 => "ckBTC".to_owned(),
            _ => format!("TKN{number}"),
        };
        Self { canister_id: Principal::from_slice(&id), symbol, decimals: DEFAULT_DECIMALS }
    }

    /// The label that ICRC Rosetta gives a token in metrics, such as `ckBTC-mxzaz`.
    pub fn display_name(&self) -> String {
        format!("{}-{:.5}", self.symbol, self.canister_id.to_text())
    }
}

/// Reads `CANISTER_ID[:s=SYMBOL][:d=DECIMALS]`.
impl FromStr for Token {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let mut parts = text.trim().split(':');
        let id = parts.next().unwrap_or_default();
        let canister_id = Principal::from_text(id)
            .map_err(|error| format!("{id:?} is not a canister id: {error}"))?;
        let mut token = Self::numbered(0);
        if canister_id != token.canister_id {
            token = Self { canister_id, symbol: "TKN".to_owned(), ..token };
        }
        for part in parts {
            match part.split_once('=') {
                Some(("s", symbol)) => token.symbol = parse_symbol(symbol)?,
                Some(("d", decimals)) => {
                    token.decimals = decimals
                        .parse()
                        .map_err(|_| format!("decimals must be 0 to 255, not {decimals:?}"))?;
                }
                _ => return Err(format!("expected s=SYMBOL or d=DECIMALS, not {part:?}")),
            }
        }
        Ok(token)
    }
}

/// A symbol becomes a metric label, where quotes and backslashes would break the format.
fn parse_symbol(symbol: &str) -> Result<String, String> {
    let plain = symbol.chars().all(|c| !c.is_control() && c != '"' && c != '\\');
    if plain && (1..=MAX_SYMBOL_CHARS).contains(&symbol.chars().count()) {
        return Ok(symbol.to_owned());
    }
    Err(format!(
        "a symbol has 1 to {MAX_SYMBOL_CHARS} characters and no quote or backslash, not {symbol:?}"
    ))
}
