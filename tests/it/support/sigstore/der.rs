//! Just enough of DER to write certificates and timestamps.

use jiff::Timestamp;

pub type Der = Vec<u8>;

pub fn tagged(tag: u8, content: &[u8]) -> Der {
    let [high, low] = u16::try_from(content.len()).unwrap().to_be_bytes();
    let head = match content.len() {
        ..0x80 => vec![tag, low],
        0x80..0x100 => vec![tag, 0x81, low],
        _ => vec![tag, 0x82, high, low],
    };
    [&head, content].concat()
}

pub fn sequence(parts: &[Der]) -> Der {
    tagged(0x30, &parts.concat())
}

pub fn set(parts: &[Der]) -> Der {
    let mut parts = parts.to_vec();
    parts.sort();
    tagged(0x31, &parts.concat())
}

/// Below 128.
pub fn integer(value: u8) -> Der {
    tagged(0x02, &[value])
}

pub fn octets(content: &[u8]) -> Der {
    tagged(0x04, content)
}

pub fn text(content: &str) -> Der {
    tagged(0x0c, content.as_bytes())
}

pub fn oid(dotted: &str) -> Der {
    let arcs: Vec<u32> = dotted.split('.').map(|arc| arc.parse().unwrap()).collect();
    let mut content = Vec::new();
    for arc in [arcs[0] * 40 + arcs[1]].into_iter().chain(arcs[2..].iter().copied()) {
        let leading = [21, 14, 7].map(|shift| arc >> shift).into_iter().filter(|high| *high > 0);
        content.extend(leading.map(|high| (high & 0x7f) as u8 | 0x80));
        content.push((arc & 0x7f) as u8);
    }
    tagged(0x06, &content)
}

pub fn utc_time(time: Timestamp) -> Der {
    tagged(0x17, time.strftime("%y%m%d%H%M%SZ").to_string().as_bytes())
}

pub fn generalized_time(time: Timestamp) -> Der {
    tagged(0x18, time.strftime("%Y%m%d%H%M%SZ").to_string().as_bytes())
}

/// A name that has only a common name.
pub fn name(common: &str) -> Der {
    sequence(&[set(&[sequence(&[oid("2.5.4.3"), text(common)])])])
}

pub fn extension(id: &str, is_critical: bool, value: &[u8]) -> Der {
    let critical = if is_critical { tagged(0x01, &[0xff]) } else { Vec::new() };
    sequence(&[oid(id), critical, octets(value)])
}
