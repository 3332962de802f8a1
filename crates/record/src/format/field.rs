//! How each type of field is stored. A number is an unsigned LEB128.

use crate::event::{Span, Value, Values};

/// The most parameters that a stored statement has, which is also SQLite's default limit.
pub(crate) const MAX_PARAMETERS: usize = 32_766;

pub(crate) trait Field: Sized {
    fn put(&self, out: &mut Vec<u8>);

    /// Reads a field from the front of `input`. `None` means that the bytes are not such a field.
    fn take(input: &mut &[u8]) -> Option<Self>;
}

pub(crate) fn array_at<const N: usize>(bytes: &[u8], offset: usize) -> [u8; N] {
    std::array::from_fn(|index| bytes[offset + index])
}

impl Field for u64 {
    #[inline]
    fn put(&self, out: &mut Vec<u8>) {
        let mut rest = *self;
        while rest >= 0x80 {
            out.push(rest as u8 | 0x80);
            rest >>= 7;
        }
        out.push(rest as u8);
    }

    fn take(input: &mut &[u8]) -> Option<Self> {
        let mut number = 0;
        let mut shift = 0;
        while shift < 64 {
            let byte = *input.split_off_first()?;
            number |= u64::from(byte & 0x7f) << shift;
            if byte < 0x80 {
                return Some(number);
            }
            shift += 7;
        }
        None
    }
}

impl Field for u32 {
    #[inline]
    fn put(&self, out: &mut Vec<u8>) {
        u64::from(*self).put(out);
    }

    fn take(input: &mut &[u8]) -> Option<Self> {
        u64::take(input)?.try_into().ok()
    }
}

impl Field for bool {
    #[inline]
    fn put(&self, out: &mut Vec<u8>) {
        out.push((*self).into());
    }

    fn take(input: &mut &[u8]) -> Option<Self> {
        input.split_off_first().filter(|byte| **byte < 2).map(|byte| *byte == 1)
    }
}

impl Field for Span {
    #[inline]
    fn put(&self, out: &mut Vec<u8>) {
        self.start_ns.put(out);
        self.duration_ns().put(out);
    }

    fn take(input: &mut &[u8]) -> Option<Self> {
        let start_ns = u64::take(input)?;
        Some(Self { start_ns, end_ns: start_ns.checked_add(u64::take(input)?)? })
    }
}

fn put_bytes(bytes: &[u8], out: &mut Vec<u8>) {
    (bytes.len() as u64).put(out);
    out.extend_from_slice(bytes);
}

fn take_bytes(input: &mut &[u8]) -> Option<Vec<u8>> {
    let length = usize::try_from(u64::take(input)?).ok()?;
    input.split_off(..length).map(<[u8]>::to_vec)
}

impl Field for String {
    fn put(&self, out: &mut Vec<u8>) {
        put_bytes(self.as_bytes(), out);
    }

    fn take(input: &mut &[u8]) -> Option<Self> {
        Self::from_utf8(take_bytes(input)?).ok()
    }
}

impl Field for Value {
    fn put(&self, out: &mut Vec<u8>) {
        match self {
            Self::Null => out.push(0),
            Self::Integer(number) => {
                out.push(1);
                number.cast_unsigned().put(out);
            }
            Self::Real(number) => {
                out.push(2);
                number.to_bits().put(out);
            }
            Self::Text(bytes) => {
                out.push(3);
                put_bytes(bytes, out);
            }
            Self::Blob(bytes) => {
                out.push(4);
                put_bytes(bytes, out);
            }
            Self::ZeroBlob(length) => {
                out.push(5);
                length.put(out);
            }
        }
    }

    fn take(input: &mut &[u8]) -> Option<Self> {
        Some(match input.split_off_first()? {
            0 => Self::Null,
            1 => Self::Integer(u64::take(input)?.cast_signed()),
            2 => Self::Real(f64::from_bits(u64::take(input)?)),
            3 => Self::Text(take_bytes(input)?),
            4 => Self::Blob(take_bytes(input)?),
            5 => Self::ZeroBlob(u64::take(input)?),
            _ => return None,
        })
    }
}

impl Field for Option<Box<Values>> {
    #[inline]
    fn put(&self, out: &mut Vec<u8>) {
        self.is_some().put(out);
        if let Some(values) = self {
            put_bytes(values.sql.as_bytes(), out);
            (values.parameters.len() as u64).put(out);
            values.parameters.iter().for_each(|value| value.put(out));
        }
    }

    fn take(input: &mut &[u8]) -> Option<Self> {
        if !bool::take(input)? {
            return Some(None);
        }
        let sql = String::take(input)?.into();
        let count = u64::take(input).filter(|count| *count <= MAX_PARAMETERS as u64)?;
        let parameters = (0..count).map(|_| Value::take(input)).collect::<Option<_>>()?;
        Some(Some(Box::new(Values { sql, parameters })))
    }
}
